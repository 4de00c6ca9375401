#include "server/engine/gpu_backend.h"

#include "server/base/thread.h"
#include "server/engine/splitter.h"
#include "server/engine/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough to catch the next request of a client that sends one after another. */
#define QUICK_WATCH_NS (200 * MICROSECOND_NS)
#define BULK_WATCH_NS (500 * MICROSECOND_NS)

#define QUICK_ARENA_LIMIT (32 * MIB)
#define LEAST_PINNED_SIZE (16 * KIB)
#define GPU_PAGE_SIZE (2 * MIB)

static const unsigned stream_counts[QUEUES] = {GPU_QUICK_STREAMS, GPU_BULK_STREAMS, GPU_LONG_STREAMS,
                                               GPU_HUGE_STREAMS};

static struct engine_task *task_of_whole(struct piece *whole)
{
    return CONTAINER_OF(whole, struct engine_task, whole);
}

/* `failure` is NULL after a success. */
static void end_batch(struct gpu_backend *gpu, struct piece **batch, size_t count,
                      const struct failure *failure)
{
    hub_count_batch(gpu->hub, count);
    for (size_t i = 0; i < count; i++) {
        struct engine_task *task = task_of_whole(batch[i]);
        if (failure) {
            task->failure = *failure;
        }
        task_report_bad_row(task, task->whole.bad_row);
        task_end(task);
    }
}

/* A run that fails is tried again in halves, so that a task fails only for a reason of its own. One that does
 * not fit by itself is left to the bulk streams, which can cut it up. */
static void run_batch(struct gpu_backend *gpu, struct gpu_stream *stream, struct piece **batch, size_t count)
{
    size_t at_once = count;
    while (count) {
        struct failure failure;
        at_once = size_min(at_once, count);
        gputopk_status status = gpu->hub->faulted ? hub_explain_fault(&failure)
                                                  : gpu_stream_run(stream, batch, at_once, &failure);
        if (status != GPUTOPK_OK && status != GPUTOPK_UNAVAILABLE && at_once > 1) {
            at_once /= 2;
            continue;
        }
        if (status == GPUTOPK_TOO_LARGE) {
            thread_pool_push(&gpu->base.queues[QUEUE_BULK], &task_of_whole(batch[0])->link);
        } else {
            end_batch(gpu, batch, at_once, status == GPUTOPK_OK ? NULL : &failure);
        }
        batch += at_once;
        count -= at_once;
    }
}

/* Makes one batch for each operation among the tasks. */
static void serve_quick(void *context, unsigned member, struct queue_link *links)
{
    struct gpu_backend *gpu = ((struct gpu_queue *)context)->gpu;
    while (links) {
        const struct operation *operation = task_of_link(links)->whole.operation;
        uint64_t now_ns = thread_now_ns();
        size_t count = 0;
        for (struct queue_link **at = &links; *at;) {
            struct engine_task *task = task_of_link(*at);
            if (task->whole.operation != operation) {
                at = &task->link.next;
                continue;
            }
            *at = task->link.next;
            if (task_start(gpu->hub, task, now_ns)) {
                gpu->batches[member][count++] = &task->whole;
            } else {
                task_end(task);
            }
        }
        run_batch(gpu, &gpu->streams[member], gpu->batches[member], count);
    }
}

static bool piece_fits(void *context, const struct piece *piece)
{
    return gpu_stream_fits(context, piece);
}

static size_t piece_working_size(void *context, const struct piece *piece)
{
    (void)context;
    return piece->is_for_cpu ? piece->operation->cpu_working_size(piece->job, 1) : 0;
}

static gputopk_status run_piece(void *context, struct piece *piece, struct failure *failure)
{
    return piece->is_for_cpu ? piece_run_on_cpu(piece, 1, failure)
                             : gpu_stream_run(context, &piece, 1, failure);
}

static gputopk_status store(void *context, const struct engine_memory *place, void *to, const void *from,
                            size_t size, struct failure *failure)
{
    if (memory_is_on_gpu(place)) {
        return gpu_stream_copy(context, DEVICE_TO_GPU, to, from, size, failure);
    }
    memcpy(to, from, size);
    return GPUTOPK_OK;
}

static void serve_bulk(void *context, unsigned member, struct queue_link *link)
{
    const struct gpu_queue *queue = context;
    struct gpu_backend *gpu = queue->gpu;
    struct runner runner = {
        .hub = gpu->hub,
        .pool = queue->pool,
        .piece_size = gpu->hub->tuning.piece_size,
        .on_gpu = true,
        .fits = piece_fits,
        .working_size = piece_working_size,
        .run = run_piece,
        .store = store,
        .context = &queue->streams[member],
    };
    splitter_serve(&runner, task_of_link(link));
}

static void rest_bulk(void *context, unsigned member)
{
    const struct gpu_queue *queue = context;
    gpu_stream_rest(&queue->streams[member]);
}

/* The driver allocates whole pages, which must not take the sum past the limit. */
static size_t whole_pages(size_t size)
{
    return size < GPU_PAGE_SIZE ? size : size / GPU_PAGE_SIZE * GPU_PAGE_SIZE;
}

/* The quick streams need little memory, and each other queue has an equal share of the rest. */
static size_t arena_limit(const struct gpu_backend *gpu, enum queue queue)
{
    size_t quick = whole_pages(size_min(gpu->info.memory_limit / 8, QUICK_ARENA_LIMIT));
    size_t share = (gpu->info.memory_limit - GPU_QUICK_STREAMS * quick) / (QUEUES - 1);
    return queue == QUEUE_QUICK ? quick : whole_pages(share / stream_counts[queue]);
}

static gputopk_status open_streams(struct gpu_backend *gpu, struct failure *failure)
{
    struct hub *hub = gpu->hub;
    size_t pinned_share = hub->config.budget->size / 16 / GPU_STREAMS / hub->config.device_count;
    pinned_share = size_round_up(size_max(1, pinned_share), LEAST_PINNED_SIZE);

    struct gpu_stream *next = gpu->streams;
    gputopk_status status = GPUTOPK_OK;
    struct gpu_stream_config config = {.ordinal = gpu->info.ordinal,
                                       .pinned_size = size_min(pinned_share, hub->tuning.stream_pinned_size)};
    for (enum queue queue = 0; queue < QUEUES; queue++) {
        gpu->queues[queue] = (struct gpu_queue){gpu, &gpu->base.queues[queue], next};
        config.urgent = queue == QUEUE_QUICK;
        config.max_pieces = queue == QUEUE_QUICK ? hub->config.max_batch : 1;
        config.arena_limit = arena_limit(gpu, queue);
        for (size_t i = 0; i < stream_counts[queue] && status == GPUTOPK_OK; i++) {
            status = gpu_stream_open(next++, hub, &config, failure);
        }
    }
    gpu->depot = (struct depot){next, PTHREAD_MUTEX_INITIALIZER};
    config = (struct gpu_stream_config){
        .ordinal = config.ordinal, .only_copies = true, .max_pieces = 1, .pinned_size = config.pinned_size};
    return status == GPUTOPK_OK ? gpu_stream_open(next, hub, &config, failure) : status;
}

static bool start_threads(struct gpu_backend *gpu)
{
    static const char *const names[QUEUES] = {"topk-gpu-quick", "topk-gpu-bulk", "topk-gpu-long",
                                              "topk-gpu-huge"};
    const struct hub *hub = gpu->hub;
    bool started = true;
    for (size_t i = 0; i < GPU_QUICK_STREAMS && started; i++) {
        gpu->batches[i] = calloc(hub->config.max_batch, sizeof(struct piece *));
        started = gpu->batches[i] != NULL;
    }
    for (size_t queue = 0; queue < QUEUES && started; queue++) {
        bool quick = queue == QUEUE_QUICK;
        struct thread_pool_config config = {
            .name = names[queue],
            .size = stream_counts[queue],
            .max_count = quick ? hub->config.max_batch : 1,
            .max_weight = hub->tuning.batch_size,
            .max_watchers = stream_counts[queue],
            .watch_ns = quick ? QUICK_WATCH_NS : BULK_WATCH_NS,
            .serve = quick ? serve_quick : serve_bulk,
            .rest = quick ? NULL : rest_bulk,
            .rest_ns = hub->tuning.rest_ns,
            .context = &gpu->queues[queue],
        };
        started = thread_pool_start(&gpu->base.queues[queue], &config);
    }
    return started;
}

static gputopk_status start(struct gpu_backend *gpu, unsigned sharers, struct failure *failure)
{
    struct hub *hub = gpu->hub;
    struct device_info device;
    if (hub->driver->open(gpu->info.ordinal, &device) != DEVICE_OK) {
        return failure_set(failure, GPUTOPK_DEVICE_ERROR, "%s", hub->driver->error());
    }
    struct engine_gpu *info = &gpu->info;
    snprintf(info->name, sizeof info->name, "%s", device.name);
    memcpy(info->uuid, device.uuid, sizeof info->uuid);
    info->major = device.major;
    info->minor = device.minor;
    info->memory_total = device.memory_total;
    info->memory_free = device.memory_free / sharers;
    size_t limit = hub->config.max_gpu_memory ? hub->config.max_gpu_memory : device.memory_free / 4;
    info->memory_limit = size_min(limit, device.memory_total) / sharers;

    gputopk_status status = open_streams(gpu, failure);
    if (status == GPUTOPK_OK && !start_threads(gpu)) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "out of memory or threads");
    }
    return status;
}

gputopk_status gpu_backend_create(struct hub *hub, int ordinal, unsigned sharers, struct gpu_backend **gpu,
                                  struct failure *failure)
{
    *gpu = calloc(1, sizeof **gpu);
    if (!*gpu) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "out of memory");
    }
    (*gpu)->hub = hub;
    (*gpu)->info.ordinal = ordinal;
    struct failure why;
    gputopk_status status = start(*gpu, sharers, &why);
    if (status != GPUTOPK_OK) {
        gpu_backend_destroy(*gpu);
        *gpu = NULL;
        failure_set(failure, status, "GPU %d: %s", ordinal, why.text);
    }
    return status;
}

void gpu_backend_destroy(struct gpu_backend *gpu)
{
    backend_stop(&gpu->base);
    gpu->hub->driver->use(gpu->info.ordinal);
    for (size_t i = 0; i < GPU_STREAMS; i++) {
        gpu_stream_close(&gpu->streams[i]);
    }
    for (size_t i = 0; i < GPU_QUICK_STREAMS; i++) {
        free(gpu->batches[i]);
    }
    free(gpu);
}

void gpu_backend_check(struct gpu_backend *gpu, uint64_t elapsed_ns)
{
    unsigned timeout_ms = gpu->hub->config.gpu_timeout_ms;
    for (size_t i = 0; i < GPU_STREAMS; i++) {
        uint64_t pulse = gpu->streams[i].transfer.pulse;
        bool silent = gpu->streams[i].on_gpu && pulse == gpu->silence[i].pulse;
        gpu->silence[i].pulse = pulse;
        gpu->silence[i].silent_ns = silent ? gpu->silence[i].silent_ns + elapsed_ns : 0;
        if (gpu->silence[i].silent_ns >= timeout_ms * MILLISECOND_NS) {
            char why[FAILURE_TEXT_SIZE];
            snprintf(why, sizeof why, "it has not answered for %u ms", timeout_ms);
            hub_fault(gpu->hub, gpu->info.ordinal, why);
        }
    }
}

size_t gpu_backend_memory(const struct gpu_backend *gpu)
{
    size_t size = 0;
    for (size_t i = 0; i < GPU_STREAMS; i++) {
        size += gpu->streams[i].arena_size;
    }
    return size;
}
