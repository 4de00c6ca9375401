add_executable(bench-ceiling ceiling.c)
target_link_libraries(bench-ceiling PRIVATE cli)
if(GPUTOPK_HAVE_CUDA)
  target_sources(bench-ceiling PRIVATE ceiling_gpu.c)
  target_compile_definitions(bench-ceiling PRIVATE GPUTOPK_HAVE_CUDA)
  target_link_libraries(bench-ceiling PRIVATE kernels-static CUDA::cudart_static)
endif()

# Keeps the benchmarks themselves working. They judge no speed.
add_test(NAME bench-service
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py --quick --bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(bench-service PROPERTIES TIMEOUT 900)
if(NOT GPUTOPK_SANITIZE) # Python cannot load a sanitized library
  gputopk_add_pytest(bench-search tests/bench/service)
  set_property(TEST bench-search APPEND PROPERTY ENVIRONMENT OMP_NUM_THREADS=1)
endif()
