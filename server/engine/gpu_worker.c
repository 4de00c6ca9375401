#include "server/engine/gpu_worker.h"

#include "server/engine/task.h"
#include "server/engine/thread.h"
#include "server/engine/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough to catch the next request of a client that sends one after another. */
#define QUICK_WATCH_NS (200 * MICROSECOND_NS)
#define BULK_WATCH_NS (500 * MICROSECOND_NS)

#define QUICK_ARENA_LIMIT (32 * MIB)
#define LEAST_PINNED_SIZE (16 * KIB)
#define GPU_PAGE_SIZE (2 * MIB)

static void end_batch(struct gpu_worker *worker, struct gpu_batch batch, size_t count, gputopk_status status,
                      const char *message)
{
    hub_count_batch(worker->hub, count);
    for (size_t i = 0; i < count; i++) {
        struct engine_task *task = batch.tasks[i];
        if (status != GPUTOPK_OK) {
            task->status = hub_explain(task->message, status, "%s", message);
        }
        task_report_nan(task, batch.slices[i].nan_row);
        task_end(task);
    }
}

/* A run that fails is tried again in halves, so that a task fails only for a reason of its own. One that does
 * not fit by itself is left to the bulk lanes, which have more memory and can cut it up. */
static void run_batch(struct gpu_worker *worker, struct lane *lane, struct gpu_batch batch, size_t count)
{
    size_t at_once = count;
    while (count) {
        char message[ENGINE_MESSAGE_SIZE];
        at_once = size_min(at_once, count);
        gputopk_status status = worker->hub->faulted ? hub_explain_fault(message)
                                                     : lane_run(lane, batch.slices, at_once, message);
        if (status != GPUTOPK_OK && status != GPUTOPK_UNAVAILABLE && at_once > 1) {
            at_once /= 2;
            continue;
        }
        if (status == GPUTOPK_TOO_LARGE) {
            crew_push(&worker->station.bulk, &batch.tasks[0]->link);
        } else {
            end_batch(worker, batch, at_once, status, message);
        }
        batch.tasks += at_once;
        batch.slices += at_once;
        count -= at_once;
    }
}

static void serve_quick(void *context, unsigned member, struct engine_link *link)
{
    struct gpu_worker *worker = context;
    struct gpu_batch batch = worker->batches[member];
    uint64_t now_ns = thread_now_ns();
    size_t count = 0;
    while (link) {
        struct engine_task *task = task_of_link(link);
        link = link->next;
        if (task_start(worker->hub, task, now_ns)) {
            batch.tasks[count] = task;
            batch.slices[count++] = slice_of_task(task);
        } else {
            task_end(task);
        }
    }
    run_batch(worker, &worker->lanes[member], batch, count);
}

static bool piece_fits(void *context, const struct slice *slice)
{
    return lane_fits(context, slice);
}

static gputopk_status run_piece(void *context, struct slice *slice, char *message)
{
    return lane_run(context, slice, 1, message);
}

static gputopk_status store(void *context, const struct engine_memory *place, void *to, const void *from,
                            size_t size, char *message)
{
    return lane_store(context, place, to, from, size, message);
}

static void serve_bulk(void *context, unsigned member, struct engine_link *link)
{
    struct gpu_worker *worker = context;
    struct runner runner = {
        .hub = worker->hub,
        .crew = &worker->station.bulk,
        .piece_size = worker->hub->tuning.piece_size,
        .elements_per_winner = worker->hub->tuning.gpu_elements_per_winner,
        .fits = piece_fits,
        .run = run_piece,
        .store = store,
        .context = &worker->lanes[GPU_QUICK_LANES + member],
    };
    work_serve(&runner, task_of_link(link));
}

static void rest_bulk(void *context, unsigned member)
{
    struct gpu_worker *worker = context;
    lane_rest(&worker->lanes[GPU_QUICK_LANES + member]);
}

/* The driver allocates whole pages, which must not take the sum past the limit. */
static size_t whole_pages(size_t size)
{
    return size < GPU_PAGE_SIZE ? size : size / GPU_PAGE_SIZE * GPU_PAGE_SIZE;
}

static gputopk_status open_lanes(struct gpu_worker *worker, char *message)
{
    struct hub *hub = worker->hub;
    size_t quick_limit = whole_pages(size_min(worker->info.memory_limit / 8, QUICK_ARENA_LIMIT));
    size_t bulk_limit =
        whole_pages((worker->info.memory_limit - GPU_QUICK_LANES * quick_limit) / GPU_BULK_LANES);
    size_t pinned_share = hub->config.budget.size / 16 / GPU_LANES / hub->config.device_count;
    pinned_share = size_round_up(size_max(1, pinned_share), LEAST_PINNED_SIZE);

    gputopk_status status = GPUTOPK_OK;
    for (size_t i = 0; i < GPU_LANES && status == GPUTOPK_OK; i++) {
        bool quick = i < GPU_QUICK_LANES;
        struct lane_config config = {
            .ordinal = worker->info.ordinal,
            .urgent = quick,
            .max_slices = quick ? hub->config.max_batch : 1,
            .pinned_size = size_min(pinned_share, hub->tuning.lane_pinned_size),
            .arena_limit = quick ? quick_limit : bulk_limit,
        };
        status = lane_open(&worker->lanes[i], hub, &config, message);
    }
    return status;
}

static bool start_crews(struct gpu_worker *worker)
{
    const struct hub *hub = worker->hub;
    for (size_t i = 0; i < GPU_QUICK_LANES; i++) {
        struct gpu_batch *batch = &worker->batches[i];
        batch->tasks = calloc(hub->config.max_batch, sizeof(struct engine_task *));
        batch->slices = calloc(hub->config.max_batch, sizeof *batch->slices);
        if (!batch->tasks || !batch->slices) {
            return false;
        }
    }
    struct crew_config quick = {
        .name = "topk-gpu-quick",
        .size = GPU_QUICK_LANES,
        .max_count = hub->config.max_batch,
        .max_weight = hub->tuning.batch_size,
        .max_watchers = GPU_QUICK_LANES,
        .watch_ns = QUICK_WATCH_NS,
        .serve = serve_quick,
        .context = worker,
    };
    struct crew_config bulk = {
        .name = "topk-gpu-bulk",
        .size = GPU_BULK_LANES,
        .max_watchers = GPU_BULK_LANES,
        .watch_ns = BULK_WATCH_NS,
        .serve = serve_bulk,
        .rest = rest_bulk,
        .rest_ns = hub->tuning.rest_ns,
        .context = worker,
    };
    return crew_start(&worker->station.quick, &quick) && crew_start(&worker->station.bulk, &bulk);
}

static gputopk_status start(struct gpu_worker *worker, unsigned sharers, char *message)
{
    struct hub *hub = worker->hub;
    struct device_info device;
    if (hub->driver->open(worker->info.ordinal, &device) != DEVICE_OK) {
        return hub_explain(message, GPUTOPK_DEVICE_ERROR, "%s", hub->driver->error());
    }
    struct engine_gpu *info = &worker->info;
    snprintf(info->name, sizeof info->name, "%s", device.name);
    memcpy(info->uuid, device.uuid, sizeof info->uuid);
    info->major = device.major;
    info->minor = device.minor;
    info->memory_total = device.memory_total;
    size_t limit = hub->config.max_gpu_memory ? hub->config.max_gpu_memory : device.memory_free / 4;
    info->memory_limit = size_min(limit, device.memory_total) / sharers;

    gputopk_status status = open_lanes(worker, message);
    if (status == GPUTOPK_OK && !start_crews(worker)) {
        return hub_explain(message, GPUTOPK_NO_MEMORY, "out of memory or threads");
    }
    return status;
}

gputopk_status gpu_worker_create(struct hub *hub, int ordinal, unsigned sharers, struct gpu_worker **worker,
                                 char *message)
{
    *worker = calloc(1, sizeof **worker);
    if (!*worker) {
        return hub_explain(message, GPUTOPK_NO_MEMORY, "out of memory");
    }
    (*worker)->hub = hub;
    (*worker)->info.ordinal = ordinal;
    char why[ENGINE_MESSAGE_SIZE];
    gputopk_status status = start(*worker, sharers, why);
    if (status != GPUTOPK_OK) {
        gpu_worker_destroy(*worker);
        *worker = NULL;
        hub_explain(message, status, "GPU %d: %s", ordinal, why);
    }
    return status;
}

void gpu_worker_destroy(struct gpu_worker *worker)
{
    station_stop(&worker->station);
    worker->hub->driver->use(worker->info.ordinal);
    for (size_t i = 0; i < GPU_LANES; i++) {
        lane_close(&worker->lanes[i]);
    }
    for (size_t i = 0; i < GPU_QUICK_LANES; i++) {
        free(worker->batches[i].tasks);
        free(worker->batches[i].slices);
    }
    free(worker);
}

void gpu_worker_check(struct gpu_worker *worker, uint64_t elapsed_ns)
{
    unsigned timeout_ms = worker->hub->config.gpu_timeout_ms;
    for (size_t i = 0; i < GPU_LANES; i++) {
        uint64_t pulse = worker->lanes[i].transfer.pulse;
        bool silent = worker->lanes[i].on_gpu && pulse == worker->watched[i].pulse;
        worker->watched[i].pulse = pulse;
        worker->watched[i].silent_ns = silent ? worker->watched[i].silent_ns + elapsed_ns : 0;
        if (worker->watched[i].silent_ns >= timeout_ms * MILLISECOND_NS) {
            char why[ENGINE_MESSAGE_SIZE];
            snprintf(why, sizeof why, "it has not answered for %u ms", timeout_ms);
            hub_fault(worker->hub, worker->info.ordinal, why);
        }
    }
}

size_t gpu_worker_memory(const struct gpu_worker *worker)
{
    size_t size = 0;
    for (size_t i = 0; i < GPU_LANES; i++) {
        size += worker->lanes[i].arena_size;
    }
    return size;
}
