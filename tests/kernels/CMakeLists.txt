add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(search)

gputopk_add_test(kernels-plan SOURCES test_guess.c test_order.c test_plan.c LIBRARIES kernels-static test-support)
