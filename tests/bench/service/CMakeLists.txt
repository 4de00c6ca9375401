add_executable(bench-ceiling ceiling.c)
target_link_libraries(bench-ceiling PRIVATE cli-bench)
if(GPUTOPK_HAVE_CUDA)
  target_sources(bench-ceiling PRIVATE ceiling_gpu.c)
  target_compile_definitions(bench-ceiling PRIVATE GPUTOPK_HAVE_CUDA)
  target_link_libraries(bench-ceiling PRIVATE kernels-static CUDA::cudart_static)
endif()

# Keeps the benchmark itself working. It judges no speed.
add_test(NAME bench-service
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py --quick --bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(bench-service PROPERTIES TIMEOUT 900)
