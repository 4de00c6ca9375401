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

add_library(test-volley STATIC volley.c)
target_link_libraries(test-volley PUBLIC test-daemon test-trial Threads::Threads)

gputopk_add_test(e2e
  SOURCES backends_test.c crowd.c draws.c endings.c examples.c manual_test.c properties.c scenario.c
  LIBRARIES test-volley)

# The GPU's scenarios on the fake device too, so that staging and batching are tested on any machine.
add_test(NAME fake-gpu-e2e COMMAND test-e2e --filter gpu/* WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(fake-gpu-e2e PROPERTIES TIMEOUT 900 ENVIRONMENT
                     "GPUTOPK_DAEMON=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gpu-topkd-fake;GPUTOPK_REQUIRE_GPU=1")

add_executable(soak soak/clients.c soak/collection.c soak/main.c ../kernels/search/oracle.c)
target_link_libraries(soak PRIVATE test-volley)
add_test(NAME e2e-soak COMMAND soak --seconds 3)

add_executable(scaling scaling.c)
target_link_libraries(scaling PRIVATE test-daemon test-support)
add_test(NAME e2e-scaling COMMAND scaling)
set_tests_properties(e2e-soak e2e-scaling PROPERTIES TIMEOUT 900)
