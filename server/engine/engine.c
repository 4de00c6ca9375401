/* Puts the engine's parts together, and sends each task to one of them. */
#include "server/engine/engine.h"

#include "server/engine/buffers.h"
#include "server/engine/cpu_pool.h"
#include "server/engine/gpu_worker.h"
#include "server/engine/route.h"
#include "server/engine/task.h"
#include "server/engine/thread.h"
#include "server/engine/watchdog.h"
#include "server/engine/work.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_MAX_BATCH = 256,
    GREATEST_MAX_BATCH = 4096,
    DEFAULT_GPU_TIMEOUT_MS = 30000,
    ANY_GPU = -1,
};

struct engine {
    struct hub hub;
    struct cpu_pool cpu;
    struct gpu_worker *gpus[ENGINE_MAX_GPUS];
    size_t gpu_count;
    struct buffers buffers;
    struct router router;
    struct crew chores;
    struct watchdog watchdog;
};

/* ---- Starting and stopping ---- */

static gputopk_status list_gpus(struct hub *hub, char *message)
{
    struct engine_config *config = &hub->config;
    int count = 0;
    if (hub->driver->count(&count) != DEVICE_OK) {
        return hub_explain(message, GPUTOPK_UNSUPPORTED, "%s", hub->driver->error());
    }
    if (count == 0) {
        return hub_explain(message, GPUTOPK_UNSUPPORTED, "the driver reports no GPU");
    }
    for (size_t i = 0; i < config->device_count; i++) {
        if (config->devices[i] < 0 || config->devices[i] >= count) {
            return hub_explain(message, GPUTOPK_INVALID_ARGUMENT, "--devices: must be 0 to %d, got %d",
                               count - 1, config->devices[i]);
        }
    }
    if (!config->device_count) {
        config->device_count = size_min((size_t)count, ENGINE_MAX_GPUS);
        for (size_t i = 0; i < config->device_count; i++) {
            config->devices[i] = (int)i;
        }
    }
    return GPUTOPK_OK;
}

static unsigned count_sharers(const struct engine_config *config, int ordinal)
{
    unsigned sharers = 0;
    for (size_t i = 0; i < config->device_count; i++) {
        sharers += config->devices[i] == ordinal;
    }
    return sharers;
}

/* A GPU that was asked for by number must start. Any other that does not is left out, with a message. */
static gputopk_status start_gpus(struct engine *engine, char *message)
{
    const struct engine_config *config = &engine->hub.config;
    bool named = config->device_count > 0;
    gputopk_status status = list_gpus(&engine->hub, message);
    if (status != GPUTOPK_OK) {
        return status == GPUTOPK_UNSUPPORTED && config->backend == GPUTOPK_BACKEND_AUTO ? GPUTOPK_OK : status;
    }
    for (size_t i = 0; i < config->device_count; i++) {
        int ordinal = config->devices[i];
        status = gpu_worker_create(&engine->hub, ordinal, count_sharers(config, ordinal),
                                   &engine->gpus[engine->gpu_count], message);
        if (status != GPUTOPK_OK && named) {
            return status;
        }
        engine->gpu_count += status == GPUTOPK_OK;
    }
    if (!engine->gpu_count) {
        return config->backend == GPUTOPK_BACKEND_AUTO ? GPUTOPK_OK : status;
    }
    buffers_open(&engine->buffers, &engine->hub, engine->gpus[0]->info.ordinal);
    return GPUTOPK_OK;
}

static void serve_chore(void *context, unsigned member, struct engine_link *link)
{
    (void)context, (void)member;
    struct engine_chore *chore =
        (struct engine_chore *)((unsigned char *)link - offsetof(struct engine_chore, link));
    chore->run(chore);
}

static uint64_t count_in_flight(const struct engine *engine)
{
    uint64_t tasks = engine->cpu.station.tasks;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        tasks += engine->gpus[i]->station.tasks;
    }
    return tasks;
}

static bool make_round(void *context, uint64_t elapsed_ns)
{
    struct engine *engine = context;
    uint64_t now_ns = thread_now_ns();
    work_unpark_all(&engine->hub);
    for (size_t i = 0; i < engine->gpu_count; i++) {
        gpu_worker_check(engine->gpus[i], elapsed_ns);
        station_sweep(&engine->gpus[i]->station, &engine->hub, now_ns);
    }
    if (engine_has_backend(engine, GPUTOPK_BACKEND_CPU)) {
        station_sweep(&engine->cpu.station, &engine->hub, now_ns);
    }
    return count_in_flight(engine) > 0;
}

static bool start_threads(struct engine *engine)
{
    struct crew_config chores = {.name = "topk-chores", .size = ENGINE_CHORE_THREADS, .serve = serve_chore};
    if (engine_has_backend(engine, GPUTOPK_BACKEND_CPU) && !cpu_pool_start(&engine->cpu, &engine->hub)) {
        return false;
    }
    return crew_start(&engine->chores, &chores) && watchdog_start(&engine->watchdog, make_round, engine);
}

static struct engine_config with_defaults(struct engine_config config)
{
    config.cpu_threads = config.cpu_threads ? config.cpu_threads : cpu_pool_default_threads();
    config.max_batch =
        config.max_batch ? (unsigned)size_min(config.max_batch, GREATEST_MAX_BATCH) : DEFAULT_MAX_BATCH;
    config.gpu_timeout_ms = config.gpu_timeout_ms ? config.gpu_timeout_ms : DEFAULT_GPU_TIMEOUT_MS;
    return config;
}

gputopk_status engine_create_tuned(const struct engine_config *config, const struct tuning *tuning,
                                   struct engine **engine, char message[ENGINE_MESSAGE_SIZE])
{
    *engine = NULL;
    message[0] = '\0';
    struct engine *created = calloc(1, sizeof *created);
    if (!created) {
        return hub_explain(message, GPUTOPK_NO_MEMORY, "out of memory");
    }
    created->hub.config = with_defaults(*config);
    created->hub.tuning = *tuning;
    created->hub.driver = device_driver();

    gputopk_status status =
        config->backend == GPUTOPK_BACKEND_CPU ? GPUTOPK_OK : start_gpus(created, message);
    if (status == GPUTOPK_OK && !start_threads(created)) {
        status = hub_explain(message, GPUTOPK_NO_MEMORY, "out of memory or threads");
    }
    if (status != GPUTOPK_OK) {
        engine_destroy(created);
        return status;
    }
    *engine = created;
    return GPUTOPK_OK;
}

gputopk_status engine_create(const struct engine_config *config, struct engine **engine,
                             char message[ENGINE_MESSAGE_SIZE])
{
    return engine_create_tuned(config, &tuning_default, engine, message);
}

void engine_destroy(struct engine *engine)
{
    if (!engine) {
        return;
    }
    watchdog_stop(&engine->watchdog);
    crew_stop(&engine->chores);
    station_stop(&engine->cpu.station);
    buffers_close(&engine->buffers, &engine->hub);
    for (size_t i = 0; i < engine->gpu_count; i++) {
        gpu_worker_destroy(engine->gpus[i]);
    }
    free(engine);
}

/* ---- Memory ---- */

struct engine_memory *engine_memory_pin(struct engine *engine, void *base, size_t size)
{
    return engine->gpu_count ? memory_pin(&engine->hub, engine->gpus[0]->info.ordinal, base, size) : NULL;
}

gputopk_status engine_memory_open(struct engine *engine, const uint8_t handle[ENGINE_IPC_HANDLE_SIZE],
                                  const uint8_t *uuid, struct engine_memory **memory,
                                  char message[ENGINE_MESSAGE_SIZE])
{
    *memory = NULL;
    if (!engine->gpu_count) {
        return hub_explain(message, GPUTOPK_UNSUPPORTED,
                           "kind: cuda_ipc needs a GPU, and this daemon runs on none");
    }
    const struct engine_gpu *found = NULL;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        const struct engine_gpu *gpu = &engine->gpus[i]->info;
        if (!uuid && found && found->ordinal != gpu->ordinal) {
            return hub_explain(message, GPUTOPK_INVALID_ARGUMENT,
                               "device: is required, since this daemon runs on several GPUs");
        }
        if (!uuid || memcmp(uuid, gpu->uuid, sizeof gpu->uuid) == 0) {
            found = gpu;
        }
    }
    if (!found) {
        return hub_explain(message, GPUTOPK_INVALID_ARGUMENT,
                           "device: must be the UUID of a GPU that info lists");
    }
    return memory_import(&engine->hub, found->ordinal, handle, memory, message);
}

void engine_memory_close(struct engine *engine, struct engine_memory *memory)
{
    if (memory) {
        memory_close(&engine->hub, memory);
    }
}

void *engine_memory_base(const struct engine_memory *memory)
{
    return memory->base;
}

size_t engine_memory_size(const struct engine_memory *memory)
{
    return memory->size;
}

void *engine_buffer_take(struct engine *engine, size_t size)
{
    return buffers_take(&engine->buffers, size);
}

void engine_buffer_give(struct engine *engine, void *buffer, size_t size)
{
    buffers_give(&engine->buffers, buffer, size);
}

/* ---- Tasks and chores ---- */

/* Notes where each array lies, and finds the GPU that holds any of them. */
static gputopk_status locate(const struct engine *engine, struct engine_task *task, int *holder)
{
    *holder = ANY_GPU;
    for (int array = 0; array < ENGINE_ARRAYS; array++) {
        const struct engine_memory *place = task->memory[array];
        task->places[array] = place ? place : buffers_find(&engine->buffers, slice_array(&task->job, array));
        if (!memory_is_on_gpu(place)) {
            continue;
        }
        if (task->backend == GPUTOPK_BACKEND_CPU) {
            return hub_explain(task->message, GPUTOPK_INVALID_ARGUMENT,
                               "backend: must be gpu or auto where a reference lies on a GPU");
        }
        if (*holder != ANY_GPU && *holder != place->ordinal) {
            return hub_explain(task->message, GPUTOPK_INVALID_ARGUMENT,
                               "references must lie on one GPU, and these lie on GPUs %d and %d", *holder,
                               place->ordinal);
        }
        *holder = place->ordinal;
    }
    if (task->backend != GPUTOPK_BACKEND_AUTO && !engine_has_backend(engine, task->backend)) {
        return hub_explain(task->message, GPUTOPK_UNSUPPORTED, "backend: this daemon does not run %s",
                           task->backend == GPUTOPK_BACKEND_GPU ? "gpu" : "cpu");
    }
    return GPUTOPK_OK;
}

static struct station *least_loaded_gpu(const struct engine *engine, int holder)
{
    struct station *best = NULL;
    uint64_t best_load_ns = UINT64_MAX;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        struct gpu_worker *gpu = engine->gpus[i];
        uint64_t load_ns = gpu->station.quick_load_ns + gpu->station.bulk_load_ns;
        if ((holder == ANY_GPU || holder == gpu->info.ordinal) && load_ns < best_load_ns) {
            best = &gpu->station;
            best_load_ns = load_ns;
        }
    }
    return best;
}

static struct route_offer route(struct engine *engine, gputopk_backend backend, const struct slice *slice,
                                int holder)
{
    struct hub *hub = &engine->hub;
    if (backend == GPUTOPK_BACKEND_GPU || holder != ANY_GPU ||
        !engine_has_backend(engine, GPUTOPK_BACKEND_CPU)) {
        return route_offer_gpu(&engine->router, hub, least_loaded_gpu(engine, holder), slice);
    }
    struct route_offer cpu = route_offer_cpu(&engine->router, hub, &engine->cpu.station, slice);
    if (backend == GPUTOPK_BACKEND_CPU || !engine->gpu_count || cpu.work_ns <= hub->tuning.tiny_ns) {
        return cpu;
    }
    struct route_offer gpu = route_offer_gpu(&engine->router, hub, least_loaded_gpu(engine, holder), slice);
    return *route_choose(&cpu, &gpu);
}

bool engine_submit(struct engine *engine, struct engine_task *task)
{
    const struct tuning *tuning = &engine->hub.tuning;
    uint64_t now_ns = thread_now_ns();
    int holder = ANY_GPU;
    task->status = locate(engine, task, &holder);
    if (task->status == GPUTOPK_OK) {
        task->status = task_check(&engine->hub, task, now_ns, task->message);
    }
    if (task->status != GPUTOPK_OK) {
        task_settle(task);
        return true;
    }

    struct slice slice = slice_of_task(task);
    struct route_offer offer = route(engine, task->backend, &slice, holder);
    struct station *station = offer.ticket.station;
    task->ticket = offer.ticket;
    task->ticket.issued_ns = now_ns;
    task->ran_on = station == &engine->cpu.station ? GPUTOPK_BACKEND_CPU : GPUTOPK_BACKEND_GPU;
    station_enter(station, &task->ticket);

    if (task->ran_on == GPUTOPK_BACKEND_CPU &&
        offer.work_ns <= (task->alone ? tuning->alone_ns : tuning->tiny_ns)) {
        cpu_pool_run(&engine->cpu, task, now_ns);
        task_settle(task);
        return true;
    }
    task->link = (struct engine_link){.deadline_ns = task->deadline_ns, .weight = slice_host_size(&slice)};
    crew_push(task->ticket.quick ? &station->quick : &station->bulk, &task->link);
    watchdog_alert(&engine->watchdog);
    return false;
}

void engine_cancel(struct engine_task *task)
{
    task->cancelled = true;
}

void engine_run_chore(struct engine *engine, struct engine_chore *chore)
{
    chore->link = (struct engine_link){0};
    crew_push(&engine->chores, &chore->link);
}

/* ---- Reports ---- */

bool engine_has_backend(const struct engine *engine, gputopk_backend backend)
{
    return backend == GPUTOPK_BACKEND_GPU ? engine->gpu_count > 0
                                          : engine->hub.config.backend != GPUTOPK_BACKEND_GPU;
}

unsigned engine_cpu_threads(const struct engine *engine)
{
    return engine->hub.config.cpu_threads;
}

size_t engine_gpu_count(const struct engine *engine)
{
    return engine->gpu_count;
}

const struct engine_gpu *engine_gpu_at(const struct engine *engine, size_t index)
{
    return &engine->gpus[index]->info;
}

void engine_read_stats(const struct engine *engine, struct engine_stats *stats)
{
    const struct hub *hub = &engine->hub;
    *stats = (struct engine_stats){
        .batched = hub->batched,
        .pieces = hub->pieces,
        .bytes_staged = hub->bytes_staged,
        .bytes_to_gpu = hub->bytes_to_gpu,
        .bytes_from_gpu = hub->bytes_from_gpu,
        .in_flight = count_in_flight(engine),
        .pinned_memory = hub->pinned_memory,
    };
    for (size_t i = 0; i < ENGINE_BATCH_BUCKETS; i++) {
        stats->batch_sizes[i] = hub->batch_sizes[i];
        stats->batches += stats->batch_sizes[i];
    }
    for (size_t i = 0; i < engine->gpu_count; i++) {
        stats->gpus[i].requests = engine->gpus[i]->station.requests;
        stats->gpus[i].memory = gpu_worker_memory(engine->gpus[i]);
        stats->gpu_memory += stats->gpus[i].memory;
    }
}
