if(NOT GPUTOPK_SANITIZE) # a sanitized build is not for installing
  gputopk_add_pytest(deploy tests/deploy)
endif()
