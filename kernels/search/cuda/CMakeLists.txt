target_sources(kernels-search PRIVATE plan.c) # it has no CUDA in it, and is tested in every build

if(NOT GPUTOPK_HAVE_CUDA)
  target_sources(kernels-search PRIVATE absent.c)
  return()
endif()

target_sources(kernels-search PRIVATE enqueue.c exhaustive.cu prepare.cu rescore.cu sample.cu scan.cu)
target_link_libraries(kernels-search PRIVATE CUDA::cudart_static)
# Without these two, the launch stubs would need the C++ runtime.
target_compile_options(kernels-search PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>")
