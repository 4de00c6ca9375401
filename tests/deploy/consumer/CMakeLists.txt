# A user's project. The test copies the examples beside it, and builds it against an installed tree.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(gputopk 0.1 REQUIRED)

add_executable(basic basic.c)
target_link_libraries(basic PRIVATE gputopk::client)

add_executable(kernels_cpu kernels_cpu.c)
target_link_libraries(kernels_cpu PRIVATE gputopk::kernels)
