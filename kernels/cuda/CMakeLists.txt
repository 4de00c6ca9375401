target_sources(kernels-objects PRIVATE absent.c)
