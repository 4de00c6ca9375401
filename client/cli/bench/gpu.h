/* The load generator as a program that uses the first GPU itself. It loads the CUDA driver at run time. */
#ifndef CLIENT_CLI_BENCH_GPU_H
#define CLIENT_CLI_BENCH_GPU_H

#include "proto/failure.h"

/* Once, before any thread calls the functions below. Each fails with GPUTOPK_DEVICE_ERROR. */
gputopk_status bench_gpu_start(struct failure *failure);

/* Makes an allocation for bench_gpu_free(). It comes first on each thread. */
gputopk_status bench_gpu_alloc(size_t size, void **device, struct failure *failure);
void bench_gpu_free(void *device);

/* Copies in either direction, and waits. */
gputopk_status bench_gpu_copy(void *to, const void *from, size_t size, struct failure *failure);

/* Wipes a request's outputs, then runs an empty kernel and waits, as a caller that had just computed its
 * scores would have. A GPU that only the daemon used would hide the cost of switching between processes. */
gputopk_status bench_gpu_prepare(void *outputs, size_t size, struct failure *failure);

#endif
