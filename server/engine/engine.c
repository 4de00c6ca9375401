/* Puts the engine's parts together, and sends each task to one of them. */
#include "server/engine/engine.h"

#include "server/base/thread.h"
#include "server/engine/cpu_backend.h"
#include "server/engine/gpu_backend.h"
#include "server/engine/route.h"
#include "server/engine/splitter.h"
#include "server/engine/task.h"
#include "server/engine/watchdog.h"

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
    struct cpu_backend cpu;
    struct gpu_backend *gpus[ENGINE_MAX_GPUS];
    size_t gpu_count;
    struct slab slab;
    struct engine_memory slab_memory;
    struct router router;
    struct watchdog watchdog;
};

/* ---- Starting and stopping ---- */

static gputopk_status list_gpus(struct hub *hub, struct failure *failure)
{
    struct engine_config *config = &hub->config;
    int count = 0;
    if (hub->driver->count(&count) != DEVICE_OK) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED, "%s", hub->driver->error());
    }
    if (count == 0) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED, "the driver reports no GPU");
    }
    for (size_t i = 0; i < config->device_count; i++) {
        if (config->devices[i] < 0 || config->devices[i] >= count) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "--devices: must be 0 to %d, got %d",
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

/* The slab stays empty if the budget or the driver has no room. */
static void open_slab(struct engine *engine, int ordinal)
{
    struct hub *hub = &engine->hub;
    size_t chunks = size_min(hub->config.budget->size / 16 / SLAB_CHUNK_SIZE, SLAB_MAX_CHUNKS);
    size_t size = chunks * SLAB_CHUNK_SIZE;
    struct failure unused;
    void *base = size && hub->driver->use(ordinal) == DEVICE_OK ? hub_alloc_pinned(hub, size, &unused) : NULL;
    if (base) {
        engine->slab = (struct slab){.base = base, .chunk_count = chunks};
        engine->slab_memory = (struct engine_memory){.base = base, .size = size, .ordinal = ordinal};
    }
}

/* A GPU that was asked for by number must start. Any other that does not is left out, with a message. */
static gputopk_status start_gpus(struct engine *engine, struct failure *failure)
{
    const struct engine_config *config = &engine->hub.config;
    bool named = config->device_count > 0;
    gputopk_status status = list_gpus(&engine->hub, failure);
    if (status != GPUTOPK_OK) {
        return status == GPUTOPK_UNSUPPORTED && config->backend == GPUTOPK_BACKEND_AUTO ? GPUTOPK_OK : status;
    }
    for (size_t i = 0; i < config->device_count; i++) {
        int ordinal = config->devices[i];
        status = gpu_backend_create(&engine->hub, ordinal, count_sharers(config, ordinal),
                                    &engine->gpus[engine->gpu_count], failure);
        if (status != GPUTOPK_OK && named) {
            return status;
        }
        engine->gpu_count += status == GPUTOPK_OK;
    }
    if (!engine->gpu_count) {
        return config->backend == GPUTOPK_BACKEND_AUTO ? GPUTOPK_OK : status;
    }
    open_slab(engine, engine->gpus[0]->info.ordinal);
    return GPUTOPK_OK;
}

static uint64_t count_in_flight(const struct engine *engine)
{
    uint64_t tasks = engine->cpu.base.tasks;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        tasks += engine->gpus[i]->base.tasks;
    }
    return tasks;
}

static bool make_round(void *context, uint64_t elapsed_ns)
{
    struct engine *engine = context;
    uint64_t now_ns = thread_now_ns();
    splitter_unpark_all(&engine->hub);
    for (size_t i = 0; i < engine->gpu_count; i++) {
        gpu_backend_check(engine->gpus[i], elapsed_ns);
        backend_sweep(&engine->gpus[i]->base, &engine->hub, now_ns);
    }
    backend_sweep(&engine->cpu.base, &engine->hub, now_ns);
    return count_in_flight(engine) > 0;
}

/* Even without GPUTOPK_BACKEND_CPU, the CPU runs the tasks whose home it is. */
static bool start_threads(struct engine *engine)
{
    return cpu_backend_start(&engine->cpu, &engine->hub) &&
           watchdog_start(&engine->watchdog, make_round, engine);
}

static struct engine_config with_defaults(struct engine_config config)
{
    config.cpu_threads = config.cpu_threads ? config.cpu_threads : 1;
    config.max_batch =
        config.max_batch ? (unsigned)size_min(config.max_batch, GREATEST_MAX_BATCH) : DEFAULT_MAX_BATCH;
    config.gpu_timeout_ms = config.gpu_timeout_ms ? config.gpu_timeout_ms : DEFAULT_GPU_TIMEOUT_MS;
    return config;
}

gputopk_status engine_create_tuned(const struct engine_config *config, const struct tuning *tuning,
                                   struct engine **engine, struct failure *failure)
{
    *engine = NULL;
    failure->text[0] = '\0';
    struct engine *created = calloc(1, sizeof *created);
    if (!created) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "out of memory");
    }
    created->hub.config = with_defaults(*config);
    created->hub.tuning = *tuning;
    created->hub.driver = device_driver();

    gputopk_status status =
        config->backend == GPUTOPK_BACKEND_CPU ? GPUTOPK_OK : start_gpus(created, failure);
    if (status == GPUTOPK_OK && !start_threads(created)) {
        status = failure_set(failure, GPUTOPK_NO_MEMORY, "out of memory or threads");
    }
    if (status != GPUTOPK_OK) {
        engine_destroy(created);
        return status;
    }
    *engine = created;
    return GPUTOPK_OK;
}

gputopk_status engine_create(const struct engine_config *config, struct engine **engine,
                             struct failure *failure)
{
    return engine_create_tuned(config, &tuning_default, engine, failure);
}

void engine_destroy(struct engine *engine)
{
    if (!engine) {
        return;
    }
    watchdog_stop(&engine->watchdog);
    backend_stop(&engine->cpu.base);
    if (engine->slab.base) {
        engine->hub.driver->use(engine->slab_memory.ordinal);
        hub_release_pinned(&engine->hub, engine->slab.base, engine->slab_memory.size);
    }
    for (size_t i = 0; i < engine->gpu_count; i++) {
        gpu_backend_destroy(engine->gpus[i]);
    }
    free(engine);
}

/* ---- Memory ---- */

struct engine_memory *engine_memory_pin(struct engine *engine, void *base, size_t size)
{
    return engine->gpu_count ? memory_pin(&engine->hub, engine->gpus[0]->info.ordinal, base, size, true)
                             : NULL;
}

gputopk_status engine_memory_open(struct engine *engine, const uint8_t handle[ENGINE_IPC_HANDLE_SIZE],
                                  const uint8_t *uuid, struct engine_memory **memory, struct failure *failure)
{
    *memory = NULL;
    if (!engine->gpu_count) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED,
                           "kind: cuda_ipc needs a GPU, and this daemon runs on none");
    }
    const struct engine_gpu *found = NULL;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        const struct engine_gpu *gpu = &engine->gpus[i]->info;
        if (!uuid && found && found->ordinal != gpu->ordinal) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                               "device: is required, since this daemon runs on several GPUs");
        }
        if (!uuid || memcmp(uuid, gpu->uuid, sizeof gpu->uuid) == 0) {
            found = gpu;
        }
    }
    if (!found) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "device: must be the UUID of a GPU that info lists");
    }
    return memory_import(&engine->hub, found->ordinal, handle, memory, failure);
}

void engine_memory_close(struct engine *engine, struct engine_memory *memory)
{
    if (memory) {
        memory_close(&engine->hub, memory);
    }
}

struct depot *engine_depot(struct engine *engine, size_t gpu)
{
    return &engine->gpus[gpu]->depot;
}

struct depot *engine_depot_of(struct engine *engine, const struct engine_memory *memory)
{
    size_t gpu = 0;
    while (engine->gpus[gpu]->info.ordinal != memory->ordinal) {
        gpu++;
    }
    return engine_depot(engine, gpu);
}

struct slab *engine_slab(struct engine *engine)
{
    return &engine->slab;
}

/* ---- Tasks ---- */

/* Notes which operands lie in the slab, and finds the GPU that holds any of the others. */
static gputopk_status locate(const struct engine *engine, struct engine_task *task, int *data_gpu)
{
    struct piece *whole = &task->whole;
    for (size_t i = 0; i < whole->operation->operand_count; i++) {
        const struct engine_memory *place = whole->places[i];
        uintptr_t address = (uintptr_t)operand_address(&whole->operation->operands[i], whole->job);
        if (!place && address - (uintptr_t)engine->slab.base < engine->slab_memory.size) {
            whole->places[i] = &engine->slab_memory;
        }
        if (!memory_is_on_gpu(place)) {
            continue;
        }
        if (task->backend == GPUTOPK_BACKEND_CPU) {
            return failure_set(&task->failure, GPUTOPK_INVALID_ARGUMENT,
                               "backend: must be gpu or auto where a reference lies on a GPU");
        }
        if (*data_gpu != ANY_GPU && *data_gpu != place->ordinal) {
            return failure_set(&task->failure, GPUTOPK_INVALID_ARGUMENT,
                               "references must lie on one GPU, and these lie on GPUs %d and %d", *data_gpu,
                               place->ordinal);
        }
        *data_gpu = place->ordinal;
    }
    return engine_check_backend(engine, task->backend, &task->failure);
}

static struct backend *least_loaded_gpu(const struct engine *engine, int data_gpu)
{
    struct backend *best = NULL;
    uint64_t best_load_ns = UINT64_MAX;
    for (size_t i = 0; i < engine->gpu_count; i++) {
        struct gpu_backend *gpu = engine->gpus[i];
        uint64_t load_ns = backend_load_ns(&gpu->base, QUEUES - 1);
        if ((data_gpu == ANY_GPU || data_gpu == gpu->info.ordinal) && load_ns < best_load_ns) {
            best = &gpu->base;
            best_load_ns = load_ns;
        }
    }
    return best;
}

static struct estimate route(struct engine *engine, const struct engine_task *task,
                             const struct demand *demand, int data_gpu)
{
    struct hub *hub = &engine->hub;
    gputopk_backend backend = task->backend;
    if (task->has_home) {
        return task->home == ENGINE_HOST
                   ? route_offer_cpu(&engine->router, hub, &engine->cpu.base, demand).estimate
                   : route_offer_gpu(&engine->router, hub, &engine->gpus[task->home]->base, demand).estimate;
    }
    if (backend == GPUTOPK_BACKEND_GPU || data_gpu != ANY_GPU ||
        !engine_has_backend(engine, GPUTOPK_BACKEND_CPU)) {
        return route_offer_gpu(&engine->router, hub, least_loaded_gpu(engine, data_gpu), demand).estimate;
    }
    struct route_offer cpu = route_offer_cpu(&engine->router, hub, &engine->cpu.base, demand);
    if (backend == GPUTOPK_BACKEND_CPU || !engine->gpu_count ||
        demand->one_thread_ns <= hub->tuning.tiny_ns) {
        return cpu.estimate;
    }
    struct route_offer gpu =
        route_offer_gpu(&engine->router, hub, least_loaded_gpu(engine, data_gpu), demand);
    return route_choose(&cpu, &gpu)->estimate;
}

bool engine_submit(struct engine *engine, struct engine_task *task)
{
    const struct tuning *tuning = &engine->hub.tuning;
    uint64_t now_ns = thread_now_ns();
    int data_gpu = ANY_GPU;
    task->link.deadline_ns = task->continues ? 0 : task->deadline_ns;
    if (locate(engine, task, &data_gpu) != GPUTOPK_OK ||
        task_check(&engine->hub, task, now_ns, &task->failure) != GPUTOPK_OK) {
        task_settle(task);
        return true;
    }

    struct demand demand = route_demand(&task->whole);
    task->estimate = route(engine, task, &demand, data_gpu);
    task->estimate.issued_ns = now_ns;
    struct backend *backend = task->estimate.backend;
    task->ran_on = backend == &engine->cpu.base ? GPUTOPK_BACKEND_CPU : GPUTOPK_BACKEND_GPU;
    backend_enter(&task->estimate);

    if (task->ran_on == GPUTOPK_BACKEND_CPU &&
        demand.one_thread_ns <= (task->alone ? tuning->alone_ns : tuning->tiny_ns)) {
        cpu_backend_run(&engine->cpu, task, now_ns);
        task_settle(task);
        return true;
    }
    task->allowance = hub_allowance(&engine->hub, task);
    task->link.weight = demand.sizes.plain + demand.sizes.pinned;
    thread_pool_push(&backend->queues[task->estimate.queue], &task->link);
    watchdog_alert(&engine->watchdog);
    return false;
}

void engine_cancel(struct engine_task *task)
{
    task->cancelled = true;
}

/* ---- Reports ---- */

bool engine_has_backend(const struct engine *engine, gputopk_backend backend)
{
    return backend == GPUTOPK_BACKEND_GPU ? engine->gpu_count > 0
                                          : engine->hub.config.backend != GPUTOPK_BACKEND_GPU;
}

gputopk_status engine_check_backend(const struct engine *engine, gputopk_backend backend,
                                    struct failure *failure)
{
    if (backend == GPUTOPK_BACKEND_AUTO || engine_has_backend(engine, backend)) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_UNSUPPORTED, "backend: this daemon does not run %s",
                       backend == GPUTOPK_BACKEND_GPU ? "gpu" : "cpu");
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
        stats->gpus[i].requests = engine->gpus[i]->base.requests;
        stats->gpus[i].memory = gpu_backend_memory(engine->gpus[i]);
        stats->gpu_memory += stats->gpus[i].memory;
    }
}
