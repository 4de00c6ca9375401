if(NOT GPUTOPK_HAVE_CUDA)
  add_test(NAME kernels-cuda COMMAND sh -c "echo 'built without CUDA'; test \"$GPUTOPK_REQUIRE_GPU\" = 1 || exit 77; exit 1")
  set_tests_properties(kernels-cuda PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

gputopk_add_test(kernels-cuda SOURCES test_entry.c mirror.c test_paths.c test_sample.c test_traps.c weights.cu
                 LIBRARIES kernels-static test-support)
set_source_files_properties(weights.cu PROPERTIES COMPILE_OPTIONS -fmad=false)
gputopk_add_pytest(kernels-machine-code tests/kernels/cuda/test_machine_code.py)
