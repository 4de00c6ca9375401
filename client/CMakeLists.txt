# client-static is the library with its private symbols in reach, for gpu-topk and the tests; gputopk is the one
# that is installed.
set(client_sources
    array.c call.c channel.c client.c deadline.c decode.c dial.c driver.c encode.c error.c inbox.c memory.c
    options.c pipeline.c region.c result.c session.c sized.c tree.c
    methods/collections.c methods/control.c methods/replies.c methods/rows.c methods/sample.c methods/search.c
    methods/topk.c methods/writes.c)
list(TRANSFORM client_sources PREPEND lib/)
set(client_include $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_library(client-objects OBJECT ${client_sources})
target_include_directories(client-objects PUBLIC ${client_include})
target_link_libraries(client-objects PUBLIC proto cuda-driver)

add_library(client-static STATIC)
target_link_libraries(client-static PUBLIC client-objects)

add_library(gputopk SHARED)
target_link_libraries(gputopk PRIVATE client-objects)
target_include_directories(gputopk INTERFACE ${client_include}
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
target_link_options(gputopk PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lib/exports.map)
set_target_properties(gputopk PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_subdirectory(cli)
add_subdirectory(examples/c)
