/* The current CUDA device: what it offers, and launching the kernels on it. */
#ifndef KERNELS_TOPK_CUDA_LAUNCHER_H
#define KERNELS_TOPK_CUDA_LAUNCHER_H

#include "kernels/topk/cuda/task.h"

#include <cuda_runtime_api.h>

/* Work on its way to one stream. After the first failure, which it keeps, the calls below do nothing. */
struct launcher {
    cudaStream_t stream;
    struct gpu_traits gpu;
    int device;
    cudaError_t error;
};

struct launch {
    size_t element_size;
    unsigned kernel; /* an enum kernel_id or enum team_kind */
    uint32_t blocks_x, blocks_y;
    uint32_t cluster_blocks; /* 0 or 1 for no clusters */
    uint32_t threads;
    uint32_t shared_bytes;
    bool late;       /* not to be set up before the kernel ahead of it ends */
    void *parameter; /* the kernel's only one, such as a struct batch */
};

/* Opens a launcher on the current device. Work is planned for `lesser_gpu` in its place, unless that is NULL.
 */
struct launcher launcher_open(cudaStream_t stream, const struct gpu_traits *lesser_gpu);

/* Loads every kernel, which launcher_launch() otherwise does as each is first needed. */
void launcher_load_kernels(struct launcher *launcher);

void launcher_launch(struct launcher *launcher, const struct launch *launch);
void launcher_fill(struct launcher *launcher, void *target, int byte, size_t size);
void launcher_copy(struct launcher *launcher, void *target, const void *source, size_t size);

/* For a launch that was refused, and is to be tried another way. */
void launcher_forget_error(struct launcher *launcher);

/* GPUTOPK_OK, or the first failure, which it records for gputopk_kernels_error(). */
gputopk_status launcher_status(const struct launcher *launcher);

#endif
