add_library(disk-faults OBJECT faults.c)
target_link_libraries(disk-faults PUBLIC PkgConfig::SQLITE)

gputopk_add_test(disk
  SOURCES rig.c test_failures.c test_files.c test_gather.c
  LIBRARIES disk-faults server-test-files server-core test-support)

gputopk_add_pytest(disk-daemon tests/disk)
