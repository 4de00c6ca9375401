if(NOT GPUTOPK_SANITIZE) # Python cannot load a sanitized library
  gputopk_add_pytest(bench tests/bench --ignore=tests/bench/service)
endif()
