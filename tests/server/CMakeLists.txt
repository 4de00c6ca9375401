add_library(server-test-files OBJECT files.c)
target_link_libraries(server-test-files PUBLIC PkgConfig::CRITERION)

add_library(server-test-rig OBJECT rig.c)
target_link_libraries(server-test-rig PUBLIC test-daemon PkgConfig::CRITERION)

gputopk_add_test(server
  SOURCES pool_rig.c test_block.c test_cgroup.c test_http_request.c test_inbox.c test_log.c test_mailbox.c
          test_options.c test_outbox.c test_session.c test_tokens.c
  LIBRARIES server-test-files fake-device server-core test-params test-support)

gputopk_add_pytest(server-layers tests/server/test_layers.py)

# Through the real daemon, and for faults through the same daemon on the fake device.
gputopk_add_test(e2e-server
  SOURCES test_access.c test_connections.c test_faults.c test_memory.c test_monitoring.c test_regions.c
          test_sampling.c test_startup.c test_stopping.c
  LIBRARIES server-test-files server-test-rig server-core)
add_dependencies(test-e2e-server gpu-topkd gpu-topkd-fake)

add_executable(gpu-topkd-frail ${PROJECT_SOURCE_DIR}/server/main.c frail_allocator.c)
target_link_libraries(gpu-topkd-frail PRIVATE disk-faults fake-device server-core)
foreach(function malloc calloc posix_memalign realloc free mmap munmap)
  target_link_options(gpu-topkd-frail PRIVATE LINKER:--wrap=${function})
endforeach()

gputopk_add_test(server-allocations SOURCES test_allocations.c LIBRARIES server-test-files server-test-rig)
add_dependencies(test-server-allocations gpu-topkd-frail)
