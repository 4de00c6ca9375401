add_subdirectory(cpu)
add_subdirectory(cuda)

gputopk_add_test(kernels-plan SOURCES guess_test.c order_test.c plan_test.c LIBRARIES kernels-static test-support)
