if(GPUTOPK_HAVE_CUDA)
  add_executable(bench-search-kernels corpus.c main.c measure.c)
  target_link_libraries(bench-search-kernels PRIVATE cli kernels-static test-support)
endif()
