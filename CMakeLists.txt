cmake_minimum_required(VERSION 3.22)
project(gpu-topkd VERSION 0.1.0 DESCRIPTION "Exact GPU top-k as a service" LANGUAGES C)

set(GPUTOPK_CUDA AUTO CACHE STRING "Build the GPU backend: AUTO, ON or OFF")
set(GPUTOPK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(GPUTOPK_EVERY_GPU "Build for every GPU from Turing on, not only for this machine's" OFF)
option(GPUTOPK_TESTS "Build the tests and benchmarks" ON)
option(GPUTOPK_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(deploy/cmake/Compilers.cmake)
include(deploy/cmake/Cuda.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.31)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
# Debian 13's msgpack-c.pc gives the relative folder "include", which CMake rejects.
list(FILTER MSGPACK_INCLUDE_DIRS INCLUDE REGEX "^/")
set_property(TARGET PkgConfig::MSGPACK PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${MSGPACK_INCLUDE_DIRS})

add_subdirectory(kernels)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
if(NOT SKBUILD)
  add_subdirectory(deploy)
endif()
if(SKBUILD OR (GPUTOPK_TESTS AND NOT GPUTOPK_SANITIZE)) # Python cannot load a sanitized library
  add_subdirectory(client/python-kernels)
endif()

if(GPUTOPK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
