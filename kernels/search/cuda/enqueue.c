/* The order of a search's kernels. */
#include "kernels/search/cuda/enqueue.h"

#include "kernels/common/error.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { MAX_DEVICES = 64, BLOCKS_PER_MULTIPROCESSOR = 8 };

static const void *kernels[SEARCH_KERNELS];
static pthread_once_t kernels_listed = PTHREAD_ONCE_INIT;

/* Threads that race to fill this in find the same. */
static struct device {
    atomic_uint multiprocessors; /* written last */
    atomic_uint shared_bytes;
    atomic_bool has_wide_scan;
    atomic_bool launches_early; /* its code has await_previous_kernel() */
} devices[MAX_DEVICES];

/* A job on its way to a stream. After the first failure, which it keeps, nothing is launched. */
struct sequence {
    struct search_plan plan;
    const struct device *device;
    cudaStream_t stream;
    cudaError_t error;
};

static void list_kernels(void)
{
    search_list_prepare(kernels);
    search_list_sample(kernels);
    search_list_scan(kernels);
    search_list_wide_scan(kernels);
    search_list_rescore(kernels);
    search_list_exhaustive(kernels);
}

/* Loads every kernel, and lets it have all of a block's shared memory. */
static cudaError_t load_device(int ordinal)
{
    pthread_once(&kernels_listed, list_kernels);
    int multiprocessors = 0, shared_bytes = 0;
    cudaError_t error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, ordinal);
    error = error ? error
                  : cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal);
    struct cudaFuncAttributes attributes = {0};
    for (size_t i = 0; i < SEARCH_KERNELS && !error; i++) {
        error = cudaFuncGetAttributes(&attributes, kernels[i]);
        error = error ? error
                      : cudaFuncSetAttribute(kernels[i], cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             shared_bytes - (int)attributes.sharedSizeBytes);
    }
    if (!error) {
        devices[ordinal].has_wide_scan = attributes.maxThreadsPerBlock > 1; /* it is the last kernel */
        devices[ordinal].launches_early = attributes.ptxVersion >= 90;
        devices[ordinal].shared_bytes = (unsigned)shared_bytes;
        devices[ordinal].multiprocessors = (unsigned)multiprocessors;
    }
    return error;
}

static gputopk_status status_of(cudaError_t error)
{
    return error ? kernels_fail(GPUTOPK_DEVICE_ERROR, "%s: %s", cudaGetErrorName(error),
                                cudaGetErrorString(error))
                 : GPUTOPK_OK;
}

static cudaError_t open_device(bool reloads, const struct device **device)
{
    int ordinal = 0;
    cudaError_t error = cudaGetDevice(&ordinal);
    if (error || ordinal >= MAX_DEVICES) {
        return error ? error : cudaErrorInvalidDevice;
    }
    *device = &devices[ordinal];
    return reloads || !devices[ordinal].multiprocessors ? load_device(ordinal) : cudaSuccess;
}

static void launch_with(struct sequence *sequence, unsigned kernel, dim3 blocks, uint32_t threads,
                        uint32_t shared_bytes)
{
    cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                 .val.programmaticStreamSerializationAllowed = 1};
    cudaLaunchConfig_t config = {blocks,           {threads, 1, 1}, shared_bytes,
                                 sequence->stream, &early,          sequence->device->launches_early};
    if (!sequence->error) {
        sequence->error = cudaLaunchKernelExC(&config, kernels[kernel], (void *[]){&sequence->plan.task});
    }
}

static void launch(struct sequence *sequence, unsigned kernel, uint32_t across, uint32_t down)
{
    launch_with(sequence, kernel, (dim3){across, down, 1}, SEARCH_THREADS, 0);
}

static void launch_pass(struct sequence *sequence, struct search_pass pass)
{
    launch_with(sequence, pass.kernel, (dim3){pass.groups, pass.blocks, 1}, pass.threads, pass.shared_bytes);
}

/* For a kernel that loops over `items`, a thread for each: blocks for all of them, or enough to fill the GPU.
 */
static uint32_t blocks_for(const struct sequence *sequence, uint64_t items)
{
    uint64_t most = (uint64_t)sequence->device->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    uint64_t blocks = items / SEARCH_THREADS + 1;
    return (uint32_t)(blocks < most ? blocks : most);
}

static void enqueue_scan(struct sequence *sequence)
{
    const struct search_plan *plan = &sequence->plan;
    const struct search_task *task = &plan->task;
    uint32_t queries = (uint32_t)task->job.query_count;

    if (task->wanted) {
        launch(sequence, SEARCH_MARK,
               blocks_for(sequence, (uint64_t)task->job.granules * SEARCH_GRANULE / SEARCH_MARKED_TILES), 1);
    }
    if (task->sample_tiles) {
        launch_pass(sequence, plan->sample);
    }
    launch(sequence, SEARCH_GUESS, queries, 1);
    launch_pass(sequence, plan->scan);
    launch(sequence, SEARCH_SCORE_BEST, queries, plan->scorers);
    launch(sequence, SEARCH_SCORE_REST, queries, plan->scorers);
    launch_with(sequence, SEARCH_FINISH, (dim3){queries, 1, 1}, plan->finishers,
                task->sort_room * SEARCH_SORTED_BYTES);
}

static void swap(struct search_entry **one, struct search_entry **other)
{
    struct search_entry *first = *one;
    *one = *other;
    *other = first;
}

static void enqueue_exhaustive(struct sequence *sequence)
{
    struct search_task *task = &sequence->plan.task;
    uint32_t queries = (uint32_t)task->job.query_count;
    uint32_t room = task->entry_room;
    for (; (int64_t)task->slab * room < task->job.granules * SEARCH_GRANULE; task->slab++) {
        launch(sequence, SEARCH_SCORE_SLAB, queries, (room - 1) / SEARCH_THREADS + 1);
        launch(sequence, SEARCH_SORT_RUNS, queries, (room - 1) / SEARCH_RUN + 1);
        for (task->run = SEARCH_RUN; task->run < room; task->run *= 2) {
            launch(sequence, SEARCH_MERGE_RUNS, queries, blocks_for(sequence, room) / queries + 1);
            swap(&task->entries, &task->spare_entries);
        }
        launch(sequence, SEARCH_KEEP_BEST, queries, blocks_for(sequence, 2 * (uint64_t)task->kept_room));
        swap(&task->kept, &task->spare_kept);
    }
    launch(sequence, SEARCH_EMIT, queries, blocks_for(sequence, task->kept_room));
}

static gputopk_status open_sequence(struct sequence *sequence, const struct search_job *job,
                                    struct search_wishes wishes, void *scratch)
{
    if (job->query_count < 1 || job->query_count > SEARCH_MAX_QUERIES ||
        (job->greatest_k > SEARCH_MAX_SCAN_K && !job->is_exhaustive)) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                            "a search takes 1 to %d queries, and a scan a k of up to %d", SEARCH_MAX_QUERIES,
                            SEARCH_MAX_SCAN_K);
    }
    cudaError_t error = open_device(false, &sequence->device);
    if (error) {
        return status_of(error);
    }
    const struct device *device = sequence->device;
    if (!wishes.gpu.multiprocessors) {
        wishes.gpu = (struct search_gpu){device->multiprocessors, device->shared_bytes, true};
    }
    wishes.gpu.shared_bytes = MIN(wishes.gpu.shared_bytes, device->shared_bytes);
    wishes.gpu.has_wide_scan &= device->has_wide_scan;
    search_plan_job(job, &wishes, scratch, &sequence->plan);
    return GPUTOPK_OK;
}

gputopk_status search_size_as_wished(const struct search_job *job, struct search_wishes wishes, size_t *bytes)
{
    struct sequence sequence = {0};
    gputopk_status status = open_sequence(&sequence, job, wishes, NULL);
    *bytes = sequence.plan.scratch_bytes;
    return status;
}

gputopk_status search_enqueue_as_wished(const struct search_job *job, struct search_wishes wishes,
                                        void *scratch, size_t scratch_size, cudaStream_t stream)
{
    struct sequence sequence = {.stream = stream};
    gputopk_status status = open_sequence(&sequence, job, wishes, scratch);
    if (status) {
        return status;
    }
    if (!scratch || scratch_size < sequence.plan.scratch_bytes) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT, "scratch: must be %zu bytes or more, got %zu at %p",
                            sequence.plan.scratch_bytes, scratch_size, scratch);
    }
    uint64_t words = 0;
    for (size_t i = 0; i < SEARCH_COPIES; i++) {
        words += sequence.plan.task.copies[i].words;
    }
    launch(&sequence, SEARCH_GATHER, blocks_for(&sequence, words) + 1, 1);
    launch(&sequence, SEARCH_PREPARE, (uint32_t)job->query_count, 1);
    if (job->is_exhaustive) {
        enqueue_exhaustive(&sequence);
    } else {
        enqueue_scan(&sequence);
    }
    return status_of(sequence.error);
}

gputopk_status search_gpu_prepare(void)
{
    const struct device *device;
    return status_of(open_device(true, &device));
}

gputopk_status search_gpu_scratch_size(const struct search_job *job, size_t *bytes)
{
    return search_size_as_wished(job, (struct search_wishes){0}, bytes);
}

gputopk_status search_enqueue_gpu(const struct search_job *job, void *scratch, size_t scratch_size,
                                  cudaStream_t stream)
{
    return search_enqueue_as_wished(job, (struct search_wishes){0}, scratch, scratch_size, stream);
}
