#include "server/engine/cpu_pool.h"

#include "server/engine/route.h"
#include "server/engine/task.h"
#include "server/engine/thread.h"
#include "server/engine/work.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WATCH_NS (100 * MICROSECOND_NS)
#define COURTESY_NS (100 * MILLISECOND_NS) /* after a quick task, how long more are expected */

void cpu_pool_run(struct cpu_pool *pool, struct engine_task *task, uint64_t now_ns)
{
    atomic_store_explicit(&pool->last_quick_ns, now_ns, memory_order_relaxed);
    if (task_start(pool->hub, task, now_ns)) {
        struct slice slice = slice_of_task(task);
        hub_count_batch(pool->hub, 1);
        task->status = slice_run_on_cpu(&slice, 1, task->message);
        task_report_nan(task, slice.nan_row);
    }
}

static void serve_quick(void *context, unsigned member, struct engine_link *link)
{
    (void)member;
    struct engine_task *task = task_of_link(link);
    cpu_pool_run(context, task, thread_now_ns());
    task_end(task);
}

/* What the runner's functions know of the task whose piece they are given. */
struct bulk_turn {
    size_t piece_size;
    size_t task_size;
    size_t most_memory;
    unsigned threads;
};

/* A row whose k is too large for segments makes an oversized piece. The kernels' own threads then spread it
 * over its share of the cores, unless that takes more memory than there may be. */
static unsigned threads_for(const struct bulk_turn *turn, const struct slice *slice)
{
    size_t size = slice_host_size(slice);
    if (size < 4 * turn->piece_size) {
        return 1;
    }
    unsigned threads = (unsigned)size_max(1, turn->threads / size_max(1, turn->task_size / size));
    return slice_cpu_working_size(&slice->job, threads) <= turn->most_memory ? threads : 1;
}

static size_t piece_working_size(void *context, const struct slice *slice)
{
    return slice_cpu_working_size(&slice->job, threads_for(context, slice));
}

static gputopk_status run_piece(void *context, struct slice *slice, char *message)
{
    return slice_run_on_cpu(slice, threads_for(context, slice), message);
}

static gputopk_status store(void *context, const struct engine_memory *place, void *to, const void *from,
                            size_t size, char *message)
{
    (void)context, (void)place, (void)message;
    memcpy(to, from, size);
    return GPUTOPK_OK;
}

static void serve_bulk(void *context, unsigned member, struct engine_link *link)
{
    (void)member;
    struct cpu_pool *pool = context;
    const struct tuning *tuning = &pool->hub->tuning;
    struct engine_task *task = task_of_link(link);
    struct slice whole = slice_of_task(task);

    /* A few slices for each thread, so that they finish together. */
    struct bulk_turn turn = {.task_size = slice_host_size(&whole),
                             .most_memory = hub_most_working_memory(pool->hub) / 2,
                             .threads = pool->hub->config.cpu_threads};
    uint64_t task_ns = route_cpu_work_ns(&whole);
    uint64_t slice_ns =
        size_max(tuning->least_slice_ns, size_min(task_ns / turn.threads / 3, tuning->greatest_slice_ns));
    turn.piece_size = turn.task_size / size_max(1, task_ns / slice_ns) + 1;

    struct runner runner = {
        .hub = pool->hub,
        .crew = &pool->station.bulk,
        .piece_size = turn.piece_size,
        .elements_per_winner = tuning->cpu_elements_per_winner,
        .working_size = piece_working_size,
        .run = run_piece,
        .store = store,
        .context = &turn,
    };
    work_serve(&runner, task);
    if (pool->last_quick_ns + COURTESY_NS > thread_now_ns()) {
        sched_yield();
    }
}

bool cpu_pool_start(struct cpu_pool *pool, struct hub *hub)
{
    pool->hub = hub;
    struct crew_config quick = {
        .name = "topk-cpu-quick",
        .size = hub->config.cpu_threads,
        .max_watchers = 2,
        .watch_ns = WATCH_NS,
        .serve = serve_quick,
        .context = pool,
    };
    struct crew_config bulk = quick;
    bulk.name = "topk-cpu-bulk";
    bulk.max_watchers = bulk.size;
    bulk.serve = serve_bulk;
    return crew_start(&pool->station.quick, &quick) && crew_start(&pool->station.bulk, &bulk);
}

/* The control group's quota in cores, rounded up; 0 if it has none. */
static unsigned long quota_cores(void)
{
    char line[64] = "";
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) {
        return 0;
    }
    bool has_line = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    char *rest = line;
    unsigned long quota = has_line ? strtoul(line, &rest, 10) : 0;
    unsigned long period = strtoul(rest, NULL, 10);
    return period ? (quota + period - 1) / period : 0;
}

unsigned cpu_pool_default_threads(void)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t quota = quota_cores();
    return (unsigned)(quota ? size_min(quota, cores) : cores);
}
