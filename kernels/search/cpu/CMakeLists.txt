target_sources(kernels-search PRIVATE run.c)
