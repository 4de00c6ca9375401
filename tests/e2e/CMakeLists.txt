# For the tests of any room: requests built by hand, seeded ones with their check, and a real daemon to send them to.
add_library(test-params STATIC params.c)
target_link_libraries(test-params PUBLIC PkgConfig::MSGPACK)

add_library(test-trial STATIC trial.c trial_check.c)
target_link_libraries(test-trial PUBLIC test-params test-support proto)

add_library(test-daemon STATIC daemon.c peer.c)
target_link_libraries(test-daemon PUBLIC test-params proto)
if(TARGET gpu-topkd)
  add_dependencies(test-daemon gpu-topkd)
endif()
