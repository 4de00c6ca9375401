target_sources(kernels-objects PRIVATE job.c cpu/draw.c cpu/sample.c)

if(NOT GPUTOPK_HAVE_CUDA)
  target_sources(kernels-objects PRIVATE cuda/absent.c)
  return()
endif()

target_sources(kernels-objects PRIVATE cuda/sample.c)
target_sources(kernels-cuda-logits PRIVATE cuda/lists.cu cuda/whole_rows.cu)
