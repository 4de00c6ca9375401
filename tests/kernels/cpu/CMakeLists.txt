gputopk_add_test(kernels-cpu SOURCES harness.c test_properties.c LIBRARIES kernels-static test-support)
