/* The GPU entry with its choices laid open, so that tests can force every path. */
#ifndef KERNELS_TOPK_CUDA_SELECT_H
#define KERNELS_TOPK_CUDA_SELECT_H

#include "kernels/topk/cuda/plan.h"

#define SCRATCH_ALIGNMENT 16

struct gpu_call {
    const gputopk_job *jobs;
    size_t count;
    size_t job_size;
    struct plan_wishes wishes;
    const struct gpu_traits *gpu; /* a lesser device to plan for, or NULL for the current one */
};

/* As gputopk_gpu_scratch_size() and gputopk_select_gpu(). */
C_LINKAGE gputopk_status gpu_scratch_size(const struct gpu_call *call, size_t *bytes);
C_LINKAGE gputopk_status gpu_select(const struct gpu_call *call, void *scratch, size_t scratch_size,
                                    struct CUstream_st *stream);

/* Two of its checks, which serve sampling too. `index` names the job in a message. */
C_LINKAGE gputopk_status gpu_check_sizes(const gputopk_job *job, size_t index);
C_LINKAGE gputopk_status gpu_check_scratch(const void *scratch, size_t size, size_t needed);

#endif
