add_library(proto STATIC
  address.c failure.c frame.c names.c reply.c request.c size.c text.c token.c value.c writer.c
  topk/arrays.c topk/bind.c topk/decode.c topk/encode.c topk/options.c topk/plain.c topk/result.c topk/rows.c
  topk/shape.c)
target_link_libraries(proto PUBLIC gputopk::types)

# Only msgpack-c's packer is used, which is all in its headers, so whatever links proto needs no more libraries.
target_include_directories(proto SYSTEM PUBLIC ${MSGPACK_INCLUDE_DIRS})
