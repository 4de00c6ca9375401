# Each links a shared library, as a user's program would.
function(add_c_example name)
  add_executable(example-${name} ${name}.c)
  target_link_libraries(example-${name} PRIVATE ${ARGN})
endfunction()

add_c_example(basic gputopk)
add_c_example(options gputopk)
add_c_example(pipeline gputopk)
add_c_example(kernels_cpu gputopk-kernels)
if(GPUTOPK_HAVE_CUDA)
  add_c_example(device gputopk CUDA::cudart_static)
  add_c_example(kernels_gpu gputopk-kernels CUDA::cudart_static)
endif()
