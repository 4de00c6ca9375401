add_library(disk-faults OBJECT faults.c)

gputopk_add_test(disk
  SOURCES rig.c test_failures.c test_files.c
  LIBRARIES disk-faults server-test-files server-core test-support)
