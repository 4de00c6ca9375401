/* The daemon's use of CUDA. The runtime is linked statically and loads the driver library itself, so the
 * daemon starts on a machine that has none. */
#include "proto/cuda_driver.h"
#include "server/device/device.h"

#include <cuda_runtime_api.h>

#include <stdio.h>
#include <string.h>

static _Thread_local char error_text[200];

static const char *cuda_error(void)
{
    return error_text;
}

static enum device_status refuse(const char *why)
{
    snprintf(error_text, sizeof error_text, "%s", why);
    return DEVICE_REFUSED;
}

/* The errors after which a process can do no more work on the GPU. */
static bool is_fatal(cudaError_t error)
{
    switch (error) {
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorContained:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorContextIsDestroyed:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
        return true;
    default:
        return false;
    }
}

static enum device_status check(const char *call, cudaError_t error)
{
    if (error == cudaSuccess) {
        return DEVICE_OK;
    }
    (void)cudaGetLastError(); /* or this thread's next launch would be blamed for it */
    snprintf(error_text, sizeof error_text, "%s: %s (CUDA error %d)", call, cudaGetErrorString(error),
             (int)error);
    if (is_fatal(error)) {
        return DEVICE_LOST;
    }
    return error == cudaErrorMemoryAllocation ? DEVICE_NO_MEMORY : DEVICE_REFUSED;
}

/* The kernels do not tell a lost GPU from a refused launch; the next poll does. */
static enum device_status check_kernels(gputopk_status status)
{
    if (status == GPUTOPK_OK) {
        return DEVICE_OK;
    }
    (void)cudaGetLastError();
    refuse(gputopk_kernels_error());
    return status == GPUTOPK_NO_MEMORY ? DEVICE_NO_MEMORY : DEVICE_REFUSED;
}

static enum device_status cuda_count(int *count)
{
    int version = 0;
    *count = 0;
    if (cudaDriverGetVersion(&version) == cudaSuccess && version == 0) {
        return refuse("no NVIDIA driver is installed");
    }
    return check("cudaGetDeviceCount", cudaGetDeviceCount(count));
}

static enum device_status cuda_use(int ordinal)
{
    return check("cudaSetDevice", cudaSetDevice(ordinal));
}

static enum device_status cuda_open(int ordinal, struct device_info *info)
{
    struct cudaDeviceProp properties;
    enum device_status status =
        check("cudaGetDeviceProperties", cudaGetDeviceProperties(&properties, ordinal));
    if (status != DEVICE_OK) {
        return status;
    }
    if (!properties.unifiedAddressing || !properties.canMapHostMemory) {
        return refuse("it cannot address host memory");
    }
    /* Clients name a GPU by the driver's UUID. Under MIG, the runtime's may be that of the whole card. */
    const struct cuda_driver *driver = cuda_driver_load();
    int device = 0;
    if (!driver || driver->device_get(&device, ordinal) || driver->device_uuid(info->uuid, device)) {
        return refuse("cuDeviceGetUuid: its UUID is unknown");
    }
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->major = properties.major;
    info->minor = properties.minor;

    status = cuda_use(ordinal);
    if (status == DEVICE_OK) {
        status = check_kernels(gputopk_gpu_prepare());
    }
    if (status == DEVICE_OK) {
        status = check_kernels(search_gpu_prepare());
    }
    if (status == DEVICE_OK) {
        status = check("cudaMemGetInfo", cudaMemGetInfo(&info->memory_free, &info->memory_total));
    }
    return status;
}

static enum device_status cuda_alloc(size_t size, void **memory)
{
    return check("cudaMalloc", cudaMalloc(memory, size));
}

static void cuda_release(void *memory)
{
    check("cudaFree", cudaFree(memory));
}

static enum device_status cuda_alloc_pinned(size_t size, void **memory)
{
    return check("cudaHostAlloc", cudaHostAlloc(memory, size, cudaHostAllocPortable | cudaHostAllocMapped));
}

static void cuda_release_pinned(void *memory)
{
    check("cudaFreeHost", cudaFreeHost(memory));
}

static void cuda_unpin(void *memory)
{
    check("cudaHostUnregister", cudaHostUnregister(memory));
}

static enum device_status cuda_pin(void *memory, size_t size)
{
    enum device_status status =
        check("cudaHostRegister",
              cudaHostRegister(memory, size, cudaHostRegisterPortable | cudaHostRegisterMapped));
    if (status != DEVICE_OK) {
        return status;
    }
    void *on_gpu = NULL;
    status = check("cudaHostGetDevicePointer", cudaHostGetDevicePointer(&on_gpu, memory, 0));
    if (status == DEVICE_OK && on_gpu != memory) {
        status = refuse("the GPU maps pinned memory at another address than the host");
    }
    if (status != DEVICE_OK) {
        cuda_unpin(memory);
    }
    return status;
}

/* The bytes from `memory` to the end of its allocation. The runtime has no such call. */
static enum device_status measure_allocation(const void *memory, size_t *size)
{
    const struct cuda_driver *driver = cuda_driver_load();
    void *base = NULL;
    if (!driver || driver->address_range(&base, size, memory)) {
        return refuse("cuMemGetAddressRange: the allocation's size is unknown");
    }
    *size -= (size_t)((const char *)memory - (const char *)base);
    return DEVICE_OK;
}

static void cuda_release_import(void *memory)
{
    check("cudaIpcCloseMemHandle", cudaIpcCloseMemHandle(memory));
}

static enum device_status cuda_import(const uint8_t *handle, void **memory, size_t *size)
{
    cudaIpcMemHandle_t ipc;
    memcpy(&ipc, handle, sizeof ipc);
    enum device_status status =
        check("cudaIpcOpenMemHandle", cudaIpcOpenMemHandle(memory, ipc, cudaIpcMemLazyEnablePeerAccess));
    if (status != DEVICE_OK) {
        return status;
    }
    status = measure_allocation(*memory, size);
    if (status != DEVICE_OK) {
        cuda_release_import(*memory);
    }
    return status;
}

static enum device_status cuda_create_stream(bool urgent, struct device_stream **stream)
{
    int least = 0;
    int greatest = 0;
    cudaStream_t created = NULL;
    enum device_status status =
        check("cudaDeviceGetStreamPriorityRange", cudaDeviceGetStreamPriorityRange(&least, &greatest));
    if (status == DEVICE_OK) {
        status = check("cudaStreamCreate", cudaStreamCreateWithPriority(&created, cudaStreamNonBlocking,
                                                                        urgent ? greatest : least));
    }
    *stream = (struct device_stream *)created;
    return status;
}

static void cuda_destroy_stream(struct device_stream *stream)
{
    check("cudaStreamDestroy", cudaStreamDestroy((cudaStream_t)stream));
}

/* Whatever the error, nobody can say any more what the stream has done or may yet do. */
static enum device_status cuda_poll(struct device_stream *stream)
{
    cudaError_t error = cudaStreamQuery((cudaStream_t)stream);
    if (error == cudaErrorNotReady) {
        return DEVICE_BUSY;
    }
    return check("cudaStreamQuery", error) == DEVICE_OK ? DEVICE_OK : DEVICE_LOST;
}

static enum device_status cuda_copy(struct device_stream *stream, enum device_direction direction, void *to,
                                    const void *from, size_t size)
{
    enum cudaMemcpyKind kind = direction == DEVICE_TO_GPU ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    return check("cudaMemcpyAsync", cudaMemcpyAsync(to, from, size, kind, (cudaStream_t)stream));
}

static enum device_status cuda_scratch_size(const gputopk_job *jobs, size_t count, size_t *size)
{
    return check_kernels(gputopk_gpu_scratch_size(jobs, count, sizeof *jobs, size));
}

static enum device_status cuda_select(struct device_stream *stream, const gputopk_job *jobs, size_t count,
                                      void *scratch, size_t scratch_size)
{
    return check_kernels(
        gputopk_select_gpu(jobs, count, sizeof *jobs, scratch, scratch_size, (cudaStream_t)stream));
}

static enum device_status cuda_sample_scratch_size(const gputopk_sample_job *jobs, size_t count, size_t *size)
{
    return check_kernels(gputopk_sample_gpu_scratch_size(jobs, count, sizeof *jobs, size));
}

static enum device_status cuda_sample(struct device_stream *stream, const gputopk_sample_job *jobs,
                                      size_t count, void *scratch, size_t scratch_size)
{
    return check_kernels(
        gputopk_sample_gpu(jobs, count, sizeof *jobs, scratch, scratch_size, (cudaStream_t)stream));
}

static enum device_status cuda_search_scratch_size(const struct search_job *job, size_t *size)
{
    return check_kernels(search_gpu_scratch_size(job, size));
}

static enum device_status cuda_search(struct device_stream *stream, const struct search_job *job,
                                      void *scratch, size_t scratch_size)
{
    return check_kernels(search_enqueue_gpu(job, scratch, scratch_size, (cudaStream_t)stream));
}

const struct device_driver *device_driver(void)
{
    static const struct device_driver driver = {
        .error = cuda_error,
        .count = cuda_count,
        .open = cuda_open,
        .use = cuda_use,
        .alloc = cuda_alloc,
        .release = cuda_release,
        .alloc_pinned = cuda_alloc_pinned,
        .release_pinned = cuda_release_pinned,
        .pin = cuda_pin,
        .unpin = cuda_unpin,
        .import = cuda_import,
        .release_import = cuda_release_import,
        .create_stream = cuda_create_stream,
        .destroy_stream = cuda_destroy_stream,
        .poll = cuda_poll,
        .copy = cuda_copy,
        .scratch_size = cuda_scratch_size,
        .select = cuda_select,
        .sample_scratch_size = cuda_sample_scratch_size,
        .sample = cuda_sample,
        .search_scratch_size = cuda_search_scratch_size,
        .search = cuda_search,
    };
    return &driver;
}
