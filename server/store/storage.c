#include "server/store/storage.h"

#include "kernels/common/crew.h"
#include "proto/size.h"
#include "server/base/sizes.h"
#include "server/memory/mapping.h"
#include "server/store/segment.h"

#include <stdlib.h>
#include <unistd.h>

/* Moving a segment's rows keeps writes waiting, for some tens of milliseconds at this size. */
#define GREATEST_SEGMENT_SIZE (160 * MIB)

/* A process may have only so many mappings. */
#define LEAST_MAPPED_SIZE (256 * KIB)

static void reap(void *context, unsigned member, struct queue_link *link)
{
    (void)context, (void)member;
    segment_free(link);
}

bool storage_open(struct storage *storage, struct engine *engine, size_t host_size, size_t gpu_size)
{
    storage->engine = engine;
    storage->segment_size = size_min(GREATEST_SEGMENT_SIZE, host_size / 32);
    budget_init(&storage->host, host_size);
    storage->host.reserve = 2 * storage->segment_size;
    storage->gpu_count = engine_gpu_count(engine);
    for (size_t i = 0; i < storage->gpu_count; i++) {
        const struct engine_gpu *gpu = engine_gpu_at(engine, i);
        size_t left = gpu->memory_free - size_min(gpu->memory_free, gpu->memory_limit);
        budget_init(&storage->gpus[i], gpu_size ? size_min(gpu_size, gpu->memory_free) : left / 10 * 9);
        storage->gpus[i].reserve = 0;
    }
    return thread_pool_start(&storage->reaper,
                             &(struct thread_pool_config){.name = "topk-reaper", .size = 1, .serve = reap});
}

void storage_close(struct storage *storage)
{
    thread_pool_stop(&storage->reaper);
}

gputopk_status storage_refuse(const struct storage *storage, struct failure *failure)
{
    return failure_set(failure, GPUTOPK_RESOURCE_EXHAUSTED,
                       "the vectors do not fit in what is left of --max-collection-memory (%s)",
                       size_format(storage->host.size).text);
}

void *storage_allocate(struct storage *storage, size_t size, size_t paid, enum budget_claim claim,
                       struct failure *failure)
{
    if (!budget_take(&storage->host, size - paid, claim)) {
        storage_refuse(storage, failure);
        return NULL;
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = NULL;
    if (size >= LEAST_MAPPED_SIZE) {
        memory = mapping_create(size_round_up(size, page));
    } else if (posix_memalign(&memory, page, size) == 0) {
        memset(memory, 0, size);
    }
    if (!memory) {
        budget_give(&storage->host, size - paid);
        failure_set(failure, GPUTOPK_OVERLOADED, "the system has no memory for the vectors");
    }
    return memory;
}

void storage_free(void *memory, size_t size)
{
    if (size < LEAST_MAPPED_SIZE) {
        free(memory);
    } else {
        mapping_destroy(memory, size);
    }
}

struct spread {
    storage_work *work;
    void *context;
    int64_t count;
    int64_t step;
    _Atomic int64_t next;
};

static void *take_runs(void *argument)
{
    struct spread *spread = argument;
    for (int64_t first; (first = atomic_fetch_add(&spread->next, spread->step)) < spread->count;) {
        spread->work(spread->context, first, count_min(spread->step, spread->count - first));
    }
    return NULL;
}

void storage_spread(const struct storage *storage, int64_t count, int64_t step, size_t bytes,
                    storage_work *work, void *context)
{
    struct spread spread = {.work = work, .context = context, .count = count, .step = step};
    crew_run(crew_size((double)bytes, CREW_THREAD_COST, engine_cpu_threads(storage->engine)), take_runs,
             &spread);
}
