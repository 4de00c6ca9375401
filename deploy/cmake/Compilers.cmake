# Language level, warnings, sanitizers and output folders, for every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Private headers are included by their path from the top, such as "proto/frame.h".
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE GPUTOPK_VERSION="${PROJECT_VERSION}")

set(c_options -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(GPUTOPK_WERROR)
  list(APPEND c_options -Werror)
endif()
if(GPUTOPK_SANITIZE)
  list(APPEND c_options -g -fno-omit-frame-pointer -fsanitize=${GPUTOPK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GPUTOPK_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
