# gputopk::types is the public vocabulary alone. kernels-static is the whole library with its private symbols
# in reach, for the daemon and the tests; gputopk-kernels is the one that is installed.
add_library(gputopk-types INTERFACE)
add_library(gputopk::types ALIAS gputopk-types)
target_include_directories(gputopk-types INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_library(kernels-objects OBJECT common/crew.c common/error.c common/order.c topk/job.c)
target_link_libraries(kernels-objects PUBLIC gputopk::types Threads::Threads m)
# The first keeps the arithmetic of common/weight.h exact, and the second lets its loops become vector code.
target_compile_options(kernels-objects PRIVATE "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fno-trapping-math>")
add_subdirectory(topk/cpu)
add_subdirectory(topk/cuda)
add_subdirectory(sample)

add_library(kernels-static STATIC ${GPUTOPK_CUDA_OBJECTS})
target_link_libraries(kernels-static PUBLIC kernels-objects)
add_subdirectory(search)

add_library(gputopk-kernels SHARED ${GPUTOPK_CUDA_OBJECTS})
target_link_libraries(gputopk-kernels PRIVATE kernels-objects)
target_include_directories(gputopk-kernels INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(gputopk-kernels PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gputopk-kernels PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
