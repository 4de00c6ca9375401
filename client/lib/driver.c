#include "client/lib/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* The driver's ABI is stable, so this much of <cuda.h> is restated and the library builds without it. Every
 * function returns 0 for success. */
enum {
    ATTRIBUTE_CONTEXT = 1,
    ATTRIBUTE_MEMORY_TYPE = 2,
    ATTRIBUTE_BUFFER_ID = 7,
    ATTRIBUTE_IS_MANAGED = 8,
    ATTRIBUTE_DEVICE_ORDINAL = 9,
    ATTRIBUTE_RANGE_START = 11,
    ATTRIBUTE_RANGE_SIZE = 12
};
enum { MEMORY_TYPE_DEVICE = 2 };

static struct functions {
    int (*pointer_attributes)(unsigned count, int *attributes, void **values, uint64_t pointer);
    int (*ipc_handle)(void *handle, uint64_t base);
    int (*device_get)(int *device, int ordinal);
    int (*device_uuid)(void *uuid, int device);
    int (*primary_retain)(void **context, int device);
    int (*primary_release)(int device);
    int (*context_push)(void *context);
    int (*context_pop)(void **context);
    int (*copy_to_host)(void *host, uint64_t device, size_t size);
    int (*copy_to_device)(uint64_t device, const void *host, size_t size);
    int (*stream_synchronize)(void *stream);
    int (*error_string)(int error, const char **text);
} cuda;

static const struct {
    const char *name;
    void *function;
} symbols[] = {
    {"cuPointerGetAttributes", &cuda.pointer_attributes},
    {"cuIpcGetMemHandle", &cuda.ipc_handle},
    {"cuDeviceGet", &cuda.device_get},
    {"cuDeviceGetUuid_v2", &cuda.device_uuid},
    {"cuDevicePrimaryCtxRetain", &cuda.primary_retain},
    {"cuDevicePrimaryCtxRelease_v2", &cuda.primary_release},
    {"cuCtxPushCurrent_v2", &cuda.context_push},
    {"cuCtxPopCurrent_v2", &cuda.context_pop},
    {"cuMemcpyDtoH_v2", &cuda.copy_to_host},
    {"cuMemcpyHtoD_v2", &cuda.copy_to_device},
    {"cuStreamSynchronize", &cuda.stream_synchronize},
    {"cuGetErrorString", &cuda.error_string},
};

static atomic_bool bound;           /* `cuda` is complete, and never changes again */
static atomic_ullong loads_at_miss; /* the loader's count of loads when the driver was last found absent */
static pthread_mutex_t binding = PTHREAD_MUTEX_INITIALIZER;

/* The handle is kept for ever, so that the functions cannot be unloaded. */
static bool bind_functions(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
    if (!library) {
        return false;
    }
    for (size_t i = 0; i < sizeof symbols / sizeof symbols[0]; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) {
            dlclose(library);
            return false;
        }
        memcpy(symbols[i].function, &function, sizeof function);
    }
    return true;
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

/* A dlopen() that misses searches the disk, so it is repeated only once something else has been loaded. */
static bool driver_is_loaded(void)
{
    if (bound) {
        return true;
    }
    unsigned long long loads = 0;
    dl_iterate_phdr(read_load_count, &loads);
    if (loads == loads_at_miss) {
        return false;
    }
    pthread_mutex_lock(&binding);
    if (bound || bind_functions()) {
        bound = true;
    } else {
        loads_at_miss = loads;
    }
    pthread_mutex_unlock(&binding);
    return bound;
}

bool driver_find(uintptr_t address, struct allocation *allocation)
{
    if (!driver_is_loaded()) {
        return false;
    }
    unsigned type = 0;
    unsigned is_managed = 0;
    uint64_t base = 0;
    *allocation = (struct allocation){0};
    int attributes[] = {ATTRIBUTE_MEMORY_TYPE,   ATTRIBUTE_IS_MANAGED, ATTRIBUTE_RANGE_START,
                        ATTRIBUTE_RANGE_SIZE,    ATTRIBUTE_BUFFER_ID,  ATTRIBUTE_CONTEXT,
                        ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type,
                      &is_managed,
                      &base,
                      &allocation->size,
                      &allocation->buffer_id,
                      &allocation->context,
                      &allocation->ordinal};
    if (cuda.pointer_attributes(sizeof values / sizeof values[0], attributes, values, address)) {
        return false;
    }
    allocation->base = (uintptr_t)base;
    return type == MEMORY_TYPE_DEVICE && !is_managed;
}

/* Makes a context that reaches the allocation current, whichever thread this is. */
static int enter(const struct allocation *allocation, int *device)
{
    void *context = allocation->context;
    int error = cuda.device_get(device, allocation->ordinal);
    if (!error && !context) {
        error = cuda.primary_retain(&context, *device);
    }
    if (error) {
        return error;
    }
    error = cuda.context_push(context);
    if (error && !allocation->context) {
        cuda.primary_release(*device);
    }
    return error;
}

static void leave(const struct allocation *allocation, int device)
{
    void *context;
    cuda.context_pop(&context);
    if (!allocation->context) {
        cuda.primary_release(device);
    }
}

bool driver_export(const struct allocation *allocation, struct exported *exported)
{
    int device;
    if (enter(allocation, &device)) {
        return false;
    }
    bool done =
        !cuda.ipc_handle(exported->handle, allocation->base) && !cuda.device_uuid(exported->device, device);
    leave(allocation, device);
    return done;
}

static gputopk_status copy_status(int error, const char *direction, struct failure *failure)
{
    if (!error) {
        return GPUTOPK_OK;
    }
    const char *text = NULL;
    cuda.error_string(error, &text);
    return failure_set(failure, GPUTOPK_DEVICE_ERROR, "cannot copy %s the GPU: %s (CUDA error %d)", direction,
                       text ? text : "unknown error", error);
}

gputopk_status driver_read(const struct allocation *allocation, void *host, const void *device, size_t size,
                           struct failure *failure)
{
    int gpu;
    int error = enter(allocation, &gpu);
    if (!error) {
        error = cuda.copy_to_host(host, (uintptr_t)device, size);
        leave(allocation, gpu);
    }
    return copy_status(error, "from", failure);
}

gputopk_status driver_write(const struct allocation *allocation, void *device, const void *host, size_t size,
                            struct failure *failure)
{
    int gpu;
    int error = enter(allocation, &gpu);
    if (!error) {
        /* From pageable memory the copy returns once the bytes are staged, before they have arrived. */
        error = cuda.copy_to_device((uintptr_t)device, host, size);
        error = error ? error : cuda.stream_synchronize(NULL);
        leave(allocation, gpu);
    }
    return copy_status(error, "to", failure);
}
