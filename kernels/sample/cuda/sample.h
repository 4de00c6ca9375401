/* The GPU entry for sampling with its choices laid open, so that tests can force every path. */
#ifndef KERNELS_SAMPLE_CUDA_SAMPLE_H
#define KERNELS_SAMPLE_CUDA_SAMPLE_H

#include "kernels/topk/cuda/select.h"

struct sample_call {
    const gputopk_sample_job *jobs;
    size_t count;
    size_t job_size;
    struct plan_wishes wishes;
    bool lists_nothing;
    const struct gpu_traits *gpu; /* a lesser device to plan for, or NULL for the current one */
};

/* As gputopk_sample_gpu_scratch_size() and gputopk_sample_gpu(). */
gputopk_status gpu_sample_scratch_size(const struct sample_call *call, size_t *bytes);
gputopk_status gpu_sample(const struct sample_call *call, void *scratch, size_t scratch_size,
                          struct CUstream_st *stream);

#endif
