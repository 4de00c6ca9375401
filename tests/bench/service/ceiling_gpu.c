#include "tests/bench/service/ceiling.h"

#include "client/cli/bench/data.h"

#include <gputopk/kernels.h>

#include <cuda_runtime_api.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* So many launches are waited for at once, which leaves the cost of one wait out of the kernels' time. */
#define LAUNCHES_PER_STEP 100

static void check(cudaError_t error, const char *action)
{
    if (error != cudaSuccess) {
        ceiling_fail(action, cudaGetErrorString(error));
    }
}

static void *device_alloc(size_t size)
{
    void *memory = NULL;
    check(cudaMalloc(&memory, size), "cudaMalloc");
    return memory;
}

struct copy {
    void *device;
    const void *host;
    size_t size;
};

static void copy_once(void *context)
{
    const struct copy *copy = context;
    check(cudaMemcpy(copy->device, copy->host, copy->size, cudaMemcpyHostToDevice), "cudaMemcpy");
}

double ceiling_pinned_us(size_t bytes)
{
    int memfd = memfd_create("ceiling", MFD_CLOEXEC);
    void *host = memfd < 0 || ftruncate(memfd, (off_t)bytes) != 0
                     ? MAP_FAILED
                     : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (host == MAP_FAILED) {
        ceiling_fail("shared memory", strerror(errno));
    }
    memset(host, 1, bytes);
    check(cudaHostRegister(host, bytes, cudaHostRegisterDefault), "cudaHostRegister");
    return ceiling_median_us(copy_once, &(struct copy){device_alloc(bytes), host, bytes});
}

struct launch {
    gputopk_job job;
    void *scratch;
    size_t scratch_size;
};

static void launch_many(void *context)
{
    const struct launch *launch = context;
    for (int i = 0; i < LAUNCHES_PER_STEP; i++) {
        if (gputopk_select_gpu(&launch->job, 1, sizeof launch->job, launch->scratch, launch->scratch_size,
                               NULL)) {
            ceiling_fail("gputopk_select_gpu", gputopk_kernels_error());
        }
    }
    check(cudaStreamSynchronize(NULL), "cudaStreamSynchronize");
}

double ceiling_kernel_us(int64_t rows, int64_t n, int64_t k)
{
    size_t count = (size_t)(rows * n);
    float *host = malloc(count * sizeof *host);
    if (!host) {
        ceiling_fail("malloc", strerror(errno));
    }
    bench_data_fill(host, count, GPUTOPK_FLOAT32, 0);
    struct copy upload = {device_alloc(count * sizeof *host), host, count * sizeof *host};
    copy_once(&upload);
    free(host);

    struct launch launch = {.job = {
                                .data = upload.device,
                                .dtype = GPUTOPK_FLOAT32,
                                .rows = rows,
                                .n = n,
                                .k = k,
                                .indices = device_alloc((size_t)(rows * k) * sizeof(int64_t)),
                                .values = device_alloc((size_t)(rows * k) * sizeof(float)),
                            }};
    if (gputopk_gpu_scratch_size(&launch.job, 1, sizeof launch.job, &launch.scratch_size)) {
        ceiling_fail("gputopk_gpu_scratch_size", gputopk_kernels_error());
    }
    launch.scratch = device_alloc(launch.scratch_size);
    return ceiling_median_us(launch_many, &launch) / LAUNCHES_PER_STEP;
}
