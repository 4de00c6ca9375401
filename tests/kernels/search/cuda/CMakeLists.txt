gputopk_add_test(search-plan SOURCES test_plan.c LIBRARIES kernels-static)

if(GPUTOPK_HAVE_CUDA)
  gputopk_add_test(search-cuda SOURCES replica.c test_paths.c ../../cuda/mirror.c LIBRARIES test-search-support)
endif()
