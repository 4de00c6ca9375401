target_sources(kernels-search PRIVATE plan.c) # it has no CUDA in it, and is tested in every build

if(NOT GPUTOPK_HAVE_CUDA)
  target_sources(kernels-search PRIVATE absent.c)
  return()
endif()

target_sources(kernels-search PRIVATE enqueue.c exhaustive.cu prepare.cu rescore.cu sample.cu scan.cu wide_scan.cu)

# The wide scan has instructions that only sm_90 has, and then only under the name of sm_90a.
set(architectures ${CMAKE_CUDA_ARCHITECTURES})
list(TRANSFORM architectures REPLACE "^90-real$" "90a-real")
list(TRANSFORM architectures REPLACE "^90$" "90a-real;90-virtual")
set_target_properties(kernels-search PROPERTIES CUDA_ARCHITECTURES "${architectures}")

target_link_libraries(kernels-search PRIVATE CUDA::cudart_static)
# Without these two, the launch stubs would need the C++ runtime.
target_compile_options(kernels-search PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>")
