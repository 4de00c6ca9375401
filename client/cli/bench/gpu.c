#include "client/cli/bench/gpu.h"

#include "proto/cuda_driver.h"

#include <dlfcn.h>

static const struct cuda_driver *gpu;
static void *context;
static void *empty_kernel;

static const char empty_ptx[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n";

static gputopk_status status_of(int error, const char *action, struct failure *failure)
{
    return error ? failure_set(failure, GPUTOPK_DEVICE_ERROR, "cannot %s: %s", action,
                               cuda_driver_describe(error))
                 : GPUTOPK_OK;
}

gputopk_status bench_gpu_start(struct failure *failure)
{
    gpu = cuda_driver_load();
    if (!gpu) {
        return failure_set(failure, GPUTOPK_DEVICE_ERROR, "--transport cuda needs the NVIDIA driver: %s",
                           dlerror());
    }
    int device = 0;
    void *module = NULL;
    int error = gpu->init(0);
    error = error ? error : gpu->device_get(&device, 0);
    error = error ? error : gpu->primary_retain(&context, device);
    error = error ? error : gpu->context_push(context);
    error = error ? error : gpu->module_load(&module, empty_ptx);
    error = error ? error : gpu->function_get(&empty_kernel, module, "empty");
    return status_of(error, "start CUDA", failure);
}

gputopk_status bench_gpu_alloc(size_t size, void **device, struct failure *failure)
{
    int error = gpu->context_push(context);
    return status_of(error ? error : gpu->allocate(device, size), "allocate GPU memory", failure);
}

void bench_gpu_free(void *device)
{
    gpu->free(device);
}

gputopk_status bench_gpu_copy(void *to, const void *from, size_t size, struct failure *failure)
{
    int error = size ? gpu->copy(to, from, size) : 0;
    return status_of(error ? error : gpu->context_synchronize(), "copy GPU memory", failure);
}

gputopk_status bench_gpu_prepare(void *outputs, size_t size, struct failure *failure)
{
    int error = size ? gpu->fill(outputs, 0xff, size) : 0;
    error = error ? error : gpu->launch(empty_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    return status_of(error ? error : gpu->context_synchronize(), "run a kernel", failure);
}
