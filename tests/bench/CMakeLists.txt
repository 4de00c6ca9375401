if(NOT GPUTOPK_SANITIZE) # Python cannot load a sanitized library
  gputopk_add_pytest(bench tests/bench --ignore=tests/bench/service)
  set_property(TEST bench APPEND PROPERTY ENVIRONMENT OMP_NUM_THREADS=1) # PyTorch's threads crawl on a busy machine
endif()
add_subdirectory(service)
add_subdirectory(search)
