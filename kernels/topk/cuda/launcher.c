#include "kernels/topk/cuda/launcher.h"

#include "kernels/common/error.h"

#include <pthread.h>
#include <stdatomic.h>

#define WIDTHS 4 /* elements of 1, 2, 4 and 8 bytes */
#define MAX_DEVICES 64

static const void *kernels[WIDTHS][KERNEL_IDS];
static pthread_once_t kernels_listed = PTHREAD_ONCE_INIT;

/* What has been found out about each device. Threads that race to fill it in find the same. */
static struct {
    atomic_uint multiprocessors; /* written last */
    atomic_uint shared_bytes;
    atomic_uint cluster_blocks;
    atomic_uint ptx_versions[WIDTHS][KERNEL_IDS]; /* 0 until the kernel is loaded */
} devices[MAX_DEVICES];

static void list_kernels(void)
{
#define LIST(file, width) KERNEL_LISTER(file, width)(kernels[__builtin_ctz(width)]);
    KERNEL_FILES(LIST, 1)
    KERNEL_FILES(LIST, 2)
    KERNEL_FILES(LIST, 4)
    KERNEL_FILES(LIST, 8)
    LOGIT_KERNEL_FILES(LIST)
#undef LIST
}

static unsigned attribute(struct launcher *launcher, enum cudaDeviceAttr which)
{
    int value = 0;
    if (!launcher->error) {
        launcher->error = cudaDeviceGetAttribute(&value, which, launcher->device);
    }
    return (unsigned)value;
}

/* Loads a kernel and lets it have all of a block's shared memory, and the largest clusters. Returns the
 * architecture that its code was written for, such as 90. */
static unsigned load_kernel(struct launcher *launcher, int width, unsigned kernel)
{
    struct cudaFuncAttributes attributes = {0};
    if (!launcher->error) {
        launcher->error = cudaFuncGetAttributes(&attributes, kernels[width][kernel]);
    }
    if (!launcher->error) {
        size_t most = devices[launcher->device].shared_bytes - attributes.sharedSizeBytes;
        launcher->error = cudaFuncSetAttribute(kernels[width][kernel],
                                               cudaFuncAttributeMaxDynamicSharedMemorySize, (int)most);
    }
    if (!launcher->error && attributes.ptxVersion >= 90 &&
        cudaFuncSetAttribute(kernels[width][kernel], cudaFuncAttributeNonPortableClusterSizeAllowed, 1)) {
        cudaGetLastError(); /* smaller clusters will do */
    }
    if (!launcher->error) {
        devices[launcher->device].ptx_versions[width][kernel] = (unsigned)attributes.ptxVersion;
    }
    return (unsigned)attributes.ptxVersion;
}

/* The most blocks that a cluster of the largest may have, which is 1 if the device or the code has no
 * clusters. */
static unsigned find_cluster_blocks(struct launcher *launcher)
{
    enum { WIDTH = 2, KERNEL = TEAM_MANY_COLUMNS };
    if (!attribute(launcher, cudaDevAttrClusterLaunch) || load_kernel(launcher, WIDTH, KERNEL) < 90) {
        return 1;
    }
    cudaLaunchConfig_t config = {
        .gridDim = {MAX_CLUSTER_BLOCKS, 1, 1},
        .blockDim = {team_shape_of((enum team_kind)KERNEL).threads, 1, 1},
        .dynamicSmemBytes = devices[launcher->device].shared_bytes - STATIC_SHARED_BYTES,
    };
    int most = 1;
    if (!launcher->error && cudaOccupancyMaxPotentialClusterSize(&most, kernels[WIDTH][KERNEL], &config)) {
        cudaGetLastError();
        return 1;
    }
    unsigned blocks = MAX_CLUSTER_BLOCKS;
    while (blocks > 1 && blocks > (unsigned)most) {
        blocks /= 2;
    }
    return blocks;
}

struct launcher launcher_open(cudaStream_t stream, const struct gpu_traits *lesser_gpu)
{
    pthread_once(&kernels_listed, list_kernels);
    struct launcher launcher = {.stream = stream};
    launcher.error = cudaGetDevice(&launcher.device);
    if (!launcher.error && launcher.device >= MAX_DEVICES) {
        launcher.error = cudaErrorInvalidDevice;
    }
    if (launcher.error) {
        return launcher;
    }
    if (!devices[launcher.device].multiprocessors) {
        devices[launcher.device].shared_bytes = attribute(&launcher, cudaDevAttrMaxSharedMemoryPerBlockOptin);
        devices[launcher.device].cluster_blocks = find_cluster_blocks(&launcher);
        devices[launcher.device].multiprocessors = attribute(&launcher, cudaDevAttrMultiProcessorCount);
    }
    launcher.gpu =
        (struct gpu_traits){devices[launcher.device].multiprocessors, devices[launcher.device].shared_bytes,
                            devices[launcher.device].cluster_blocks, true};
    if (lesser_gpu) {
        launcher.gpu = *lesser_gpu;
    }
    return launcher;
}

void launcher_load_kernels(struct launcher *launcher)
{
    for (int width = 0; width < WIDTHS; width++) {
        for (unsigned kernel = TEAM_ANY + 1; kernel < KERNEL_IDS && kernels[width][kernel]; kernel++) {
            load_kernel(launcher, width, kernel);
        }
    }
}

void launcher_launch(struct launcher *launcher, const struct launch *launch)
{
    if (!launcher->error && launch->shared_bytes > launcher->gpu.shared_bytes) {
        launcher->error = cudaErrorLaunchOutOfResources; /* as the GPU that the plan was for would say */
    }
    if (launcher->error) {
        return;
    }
    int width = __builtin_ctzll(launch->element_size);
    unsigned ptx_version = devices[launcher->device].ptx_versions[width][launch->kernel];
    if (!ptx_version) {
        ptx_version = load_kernel(launcher, width, launch->kernel);
    }

    if (!launcher->error && launch->cluster_blocks > 1 && ptx_version < 90) {
        launcher->error = cudaErrorNotSupported; /* a newer GPU would run it, without the blocks' messages */
        return;
    }

    cudaLaunchAttribute attributes[2];
    cudaLaunchConfig_t config = {
        .gridDim = {launch->blocks_x, launch->blocks_y, 1},
        .blockDim = {launch->threads, 1, 1},
        .dynamicSmemBytes = launch->shared_bytes,
        .stream = launcher->stream,
        .attrs = attributes,
    };
    /* Code for an older architecture has no await_previous_kernel(), even where a newer GPU runs it. */
    if (launcher->gpu.early_launch && !launch->late && ptx_version >= 90) {
        attributes[config.numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val.programmaticStreamSerializationAllowed = 1};
    }
    if (launch->cluster_blocks > 1) {
        attributes[config.numAttrs++] = (cudaLaunchAttribute){
            .id = cudaLaunchAttributeClusterDimension, .val.clusterDim = {launch->cluster_blocks, 1, 1}};
    }
    void *arguments[] = {launch->parameter};
    if (!launcher->error) {
        launcher->error = cudaLaunchKernelExC(&config, kernels[width][launch->kernel], arguments);
    }
    /* A new context has forgotten what load_kernel() allowed. */
    if (launcher->error == cudaErrorInvalidValue || launcher->error == cudaErrorInvalidClusterSize) {
        launcher_forget_error(launcher);
        load_kernel(launcher, width, launch->kernel);
        launcher->error = launcher->error
                              ? launcher->error
                              : cudaLaunchKernelExC(&config, kernels[width][launch->kernel], arguments);
    }
}

void launcher_fill(struct launcher *launcher, void *target, int byte, size_t size)
{
    if (!launcher->error) {
        launcher->error = cudaMemsetAsync(target, byte, size, launcher->stream);
    }
}

void launcher_copy(struct launcher *launcher, void *target, const void *source, size_t size)
{
    if (!launcher->error) {
        launcher->error = cudaMemcpyAsync(target, source, size, cudaMemcpyDefault, launcher->stream);
    }
}

void launcher_forget_error(struct launcher *launcher)
{
    launcher->error = cudaSuccess;
    cudaGetLastError();
}

gputopk_status launcher_status(const struct launcher *launcher)
{
    if (!launcher->error) {
        return GPUTOPK_OK;
    }
    return kernels_fail(GPUTOPK_DEVICE_ERROR, "%s: %s", cudaGetErrorName(launcher->error),
                        cudaGetErrorString(launcher->error));
}
