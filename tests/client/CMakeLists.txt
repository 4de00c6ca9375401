add_library(client-test-support STATIC check.c mock.c trial.c)
target_link_libraries(client-test-support PUBLIC client-static test-daemon test-support PkgConfig::CRITERION)

# Its soname is the driver's, but not its file's name, so that nothing else can find it in the driver's place.
add_library(fake-cuda MODULE fake_driver.c)
target_link_options(fake-cuda PRIVATE LINKER:-soname,libcuda.so.1)

gputopk_add_test(client
  SOURCES test_arguments.c test_bench.c test_channel.c test_collections.c test_daemon.c test_decode.c
          test_device.c test_memory.c test_retry.c test_sample.c
  LIBRARIES client-test-support cli)
add_dependencies(test-client fake-cuda)
target_link_options(test-client PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup)

gputopk_add_test(client-cuda SOURCES test_cuda.c LIBRARIES client-test-support)
if(GPUTOPK_HAVE_CUDA)
  target_compile_definitions(test-client-cuda PRIVATE GPUTOPK_HAVE_CUDA)
  target_link_libraries(test-client-cuda PRIVATE CUDA::cudart_static)
endif()

gputopk_add_pytest(client-programs tests/client)
