gputopk_add_test(kernels-cpu
  SOURCES harness.c test_by_hand.c test_cast.c test_guess.c test_job.c test_merge.c test_properties.c
          test_support.c
  LIBRARIES kernels-static test-support)

gputopk_add_test(kernels-cpu-sample SOURCES test_arithmetic.c test_sample.c LIBRARIES kernels-static test-support)

gputopk_add_test(kernels-cpu-faults SOURCES harness.c test_faults.c LIBRARIES kernels-static test-support)
target_link_options(test-kernels-cpu-faults PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=pthread_create)
