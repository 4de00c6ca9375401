add_library(proto STATIC
  address.c failure.c flags.c frame.c names.c reference.c reply.c request.c size.c text.c token.c value.c writer.c
  collection/catalog.c collection/fetch.c collection/filter.c collection/matches.c collection/reader.c
  collection/search.c collection/settings.c collection/vectors.c collection/write.c
  rows/arrays.c rows/bind.c rows/decoder.c rows/encode.c rows/mask.c rows/plain.c rows/result.c rows/shape.c
  sample/decode.c sample/fields.c sample/result.c sample/settings.c
  topk/columns.c topk/decode.c topk/encode.c topk/fields.c topk/result.c)
target_link_libraries(proto PUBLIC gputopk::types)

# The table of fields knows the layout of the C client's options.
target_include_directories(proto PRIVATE ${PROJECT_SOURCE_DIR}/client/include)

# Only msgpack-c's packer is used, which is all in its headers, so whatever links proto needs no more libraries.
target_include_directories(proto SYSTEM PUBLIC ${MSGPACK_INCLUDE_DIRS})

add_library(cuda-driver STATIC cuda_driver.c)
target_link_libraries(cuda-driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
