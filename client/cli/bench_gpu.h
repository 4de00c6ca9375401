/* The load generator as a program that uses the first GPU itself. It loads the CUDA driver at run time. */
#ifndef CLIENT_CLI_BENCH_GPU_H
#define CLIENT_CLI_BENCH_GPU_H

#include "proto/failure.h"

/* Once, before any thread calls the functions below. Each fails with GPUTOPK_DEVICE_ERROR. */
gputopk_status bench_gpu_start(struct failure *failure);

/* Copies host memory to a new allocation, for bench_gpu_free(). It comes first on each thread. */
gputopk_status bench_gpu_upload(const void *host, size_t size, void **device, struct failure *failure);
void bench_gpu_free(void *device);

/* Runs an empty kernel and waits for it, as a caller that had just computed its scores would have. A GPU
 * that only the daemon uses would hide the cost of switching between the two processes. */
gputopk_status bench_gpu_touch(struct failure *failure);

#endif
