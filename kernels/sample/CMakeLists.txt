target_sources(kernels-objects PRIVATE job.c cpu/draw.c cpu/sample.c cuda/absent.c)
