# A user's project, built against an installed tree.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(gputopk 0.1 REQUIRED)

add_executable(client client.c)
target_link_libraries(client PRIVATE gputopk::client)

add_executable(kernels kernels.c)
target_link_libraries(kernels PRIVATE gputopk::kernels)
