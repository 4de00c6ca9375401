#include "client/cli/bench_gpu.h"

#include <dlfcn.h>
#include <string.h>

/* Restated from <cuda.h>. A device address is as wide as a pointer, and is held in one. */
static struct {
    int (*init)(unsigned flags);
    int (*device_get)(int *device, int ordinal);
    int (*context_retain)(void **context, int device);
    int (*context_set)(void *context);
    int (*context_synchronize)(void);
    int (*allocate)(void **device, size_t size);
    int (*free)(void *device);
    int (*copy)(void *to, const void *from, size_t size);
    int (*fill)(void *device, unsigned char byte, size_t size);
    int (*module_load)(void **module, const void *image);
    int (*function_get)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                  void **extra);
    int (*error_string)(int error, const char **text);
    void *context;
    void *empty_kernel;
} gpu;

static const struct {
    const char *name;
    void *function;
} symbols[] = {
    {"cuInit", &gpu.init},
    {"cuDeviceGet", &gpu.device_get},
    {"cuDevicePrimaryCtxRetain", &gpu.context_retain},
    {"cuCtxSetCurrent", &gpu.context_set},
    {"cuCtxSynchronize", &gpu.context_synchronize},
    {"cuMemAlloc_v2", &gpu.allocate},
    {"cuMemFree_v2", &gpu.free},
    {"cuMemcpy", &gpu.copy},
    {"cuMemsetD8_v2", &gpu.fill},
    {"cuModuleLoadData", &gpu.module_load},
    {"cuModuleGetFunction", &gpu.function_get},
    {"cuLaunchKernel", &gpu.launch},
    {"cuGetErrorString", &gpu.error_string},
};

static const char empty_ptx[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n";

static gputopk_status status_of(int error, const char *action, struct failure *failure)
{
    if (!error) {
        return GPUTOPK_OK;
    }
    const char *text = NULL;
    gpu.error_string(error, &text);
    return failure_set(failure, GPUTOPK_DEVICE_ERROR, "cannot %s: %s", action,
                       text ? text : "unknown CUDA error");
}

gputopk_status bench_gpu_start(struct failure *failure)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    for (size_t i = 0; i < sizeof symbols / sizeof symbols[0]; i++) {
        void *function = library ? dlsym(library, symbols[i].name) : NULL;
        if (!function) {
            return failure_set(failure, GPUTOPK_DEVICE_ERROR, "--transport cuda needs the NVIDIA driver: %s",
                               dlerror());
        }
        memcpy(symbols[i].function, &function, sizeof function);
    }
    int device = 0;
    void *module = NULL;
    int error = gpu.init(0);
    error = error ? error : gpu.device_get(&device, 0);
    error = error ? error : gpu.context_retain(&gpu.context, device);
    error = error ? error : gpu.context_set(gpu.context);
    error = error ? error : gpu.module_load(&module, empty_ptx);
    error = error ? error : gpu.function_get(&gpu.empty_kernel, module, "empty");
    return status_of(error, "start CUDA", failure);
}

gputopk_status bench_gpu_alloc(size_t size, void **device, struct failure *failure)
{
    int error = gpu.context_set(gpu.context);
    return status_of(error ? error : gpu.allocate(device, size), "allocate GPU memory", failure);
}

void bench_gpu_free(void *device)
{
    gpu.free(device);
}

gputopk_status bench_gpu_copy(void *to, const void *from, size_t size, struct failure *failure)
{
    int error = size ? gpu.copy(to, from, size) : 0;
    return status_of(error ? error : gpu.context_synchronize(), "copy GPU memory", failure);
}

gputopk_status bench_gpu_prepare(void *outputs, size_t size, struct failure *failure)
{
    int error = size ? gpu.fill(outputs, 0xff, size) : 0;
    error = error ? error : gpu.launch(gpu.empty_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    return status_of(error ? error : gpu.context_synchronize(), "run a kernel", failure);
}
