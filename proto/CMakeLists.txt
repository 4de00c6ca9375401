# The packer of msgpack-c is all in its headers, so a program that uses only names and addresses loads no library.
add_library(proto STATIC address.c failure.c names.c size.c text.c)
target_link_libraries(proto PUBLIC gputopk::types PRIVATE m)
target_include_directories(proto SYSTEM PUBLIC ${MSGPACK_INCLUDE_DIRS})
