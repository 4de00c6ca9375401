add_library(server-log STATIC log.c)
target_link_libraries(server-log PUBLIC Threads::Threads)

add_subdirectory(device)
add_subdirectory(engine)
