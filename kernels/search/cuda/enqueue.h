/* The GPU entries of job.h, with a test's wishes. */
#ifndef KERNELS_SEARCH_CUDA_ENQUEUE_H
#define KERNELS_SEARCH_CUDA_ENQUEUE_H

#include "kernels/search/cuda/plan.h"

gputopk_status search_size_as_wished(const struct search_job *job, struct search_wishes wishes,
                                     size_t *bytes);
gputopk_status search_enqueue_as_wished(const struct search_job *job, struct search_wishes wishes,
                                        void *scratch, size_t scratch_size, struct CUstream_st *stream);

#endif
