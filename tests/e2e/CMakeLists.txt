# A real daemon and a raw connection to it, for the tests of any room.
add_library(test-daemon STATIC daemon.c params.c peer.c)
target_link_libraries(test-daemon PUBLIC proto PkgConfig::MSGPACK)
if(TARGET gpu-topkd)
  add_dependencies(test-daemon gpu-topkd)
endif()
