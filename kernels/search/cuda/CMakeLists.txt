target_sources(kernels-search PRIVATE absent.c)
