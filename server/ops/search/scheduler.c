#include "server/ops/search/scheduler.h"

#include "server/base/container.h"
#include "server/base/sizes.h"
#include "server/base/thread.h"
#include "server/ops/search/scan.h"

#include <stdlib.h>

enum { FEW_QUERIES = 32, EXHAUSTIVE_QUERIES = 16, SWEEP_MS = 2 };

/* A scan takes no more once it has reached its share of the budget's room, within these bounds. */
#define FULL_SCAN_SIZE (16 * MIB)
#define LEAST_FULL_SCAN_SIZE (8 * KIB)
enum { SCAN_SHARE = 32 };

/* A search that needs no more than this goes ahead even if the budget is full. */
#define SLIGHT_WORKING_SIZE (256 * KIB)

/* The CPU finishes a search of the first length before a GPU would. A scan of the second gains nothing from
 * more than one thread. */
#define TINY_NS 40000.0
#define BRIEF_NS 200000.0

/* Scans on a GPU hide each other's gaps. More than two would only make each smaller, unless they are full. */
enum { GPU_SCANS = 2, FULL_GPU_SCANS = 3 };

enum lane_kind { LANE_FEW, LANE_MANY, LANE_EXHAUSTIVE };

struct lane {
    LIST_ENTRY(lane) link;
    struct scheduler *scheduler;
    const struct collection *collection; /* which its searches keep */
    TAILQ_HEAD(, search) waiting;
    enum lane_kind kind;
    unsigned scans;      /* that are running, */
    unsigned most_scans; /* and that may be, by the last one to start */
    bool on_cpu;
};

static void enqueue(struct scheduler *scheduler, struct search *search);

static bool has_failed(const struct search *search)
{
    return search->failure->status != GPUTOPK_OK;
}

static void dequeue(struct search *search)
{
    TAILQ_REMOVE(&search->lane->waiting, search, link);
    search->lane = NULL;
}

static void end(struct search *search)
{
    search->matches->version = search->snapshot->version;
    search->owner->done(search);
}

/* For a waiting search that has failed. */
static void withdraw(struct search *search)
{
    dequeue(search);
    if (!search->running) {
        end(search);
    }
}

/* Returns false, having withdrawn it, for a waiting search of which no more should be started. */
static bool check(struct search *search, uint64_t now_ns)
{
    if (has_failed(search)) {
        /* in one of its scans */
    } else if (!search->owner->is_wanted(search)) {
        failure_set(search->failure, GPUTOPK_UNAVAILABLE, "the request was cancelled");
    } else if (!search->started_ns && search->deadline_ns && search->deadline_ns <= now_ns) {
        failure_set(search->failure, GPUTOPK_DEADLINE_EXCEEDED,
                    "timeout_ms: passed before the work could start");
    } else {
        return true;
    }
    withdraw(search);
    return false;
}

/* ---- Filling a scan ---- */

/* Searches share a scan only if they share a snapshot, so each takes the latest that it may. */
static void catch_up(struct search *search)
{
    struct snapshot *latest = search->collection->snapshot;
    if (search->snapshot != latest && !search->started_ns &&
        search_width(search->request, latest->count) == search->matches->width &&
        search->owner->may_see_later_writes(search)) {
        snapshot_drop(&search->snapshot);
        search->snapshot = snapshot_hold(latest);
    }
}

/* `ignored` bytes do not count. */
static bool is_full(const struct scan *scan, size_t ignored)
{
    size_t share = size_max(budget_room(scan->blocks->budget) / SCAN_SHARE, LEAST_FULL_SCAN_SIZE);
    return scan->job.query_count == (scan->job.is_exhaustive ? EXHAUSTIVE_QUERIES : SEARCH_MAX_QUERIES) ||
           scan_size(scan) - ignored >= size_min(FULL_SCAN_SIZE, share);
}

/* Returns whether it has a query left. */
static bool find_next(struct search *search)
{
    const struct matches *matches = search->matches;
    while (search->fills_gaps && search->next < matches->query_count &&
           matches->counts[search->next] != SEARCH_GAVE_UP) {
        search->next++;
    }
    return search->next < matches->query_count;
}

/* A search that is left with queries goes to the back, so that large ones take turns. Returns whether the
 * scan has room for more. */
static bool take_from(struct scan *scan, struct search *search)
{
    size_t shared = (size_t)scan_shared_numbers(search->request) * sizeof(int64_t);
    bool has_room = true;
    while (has_room && find_next(search)) {
        scan_take(scan, search, search->next++);
        search->running++;
        has_room = !is_full(scan, shared);
    }
    struct lane *lane = search->lane;
    dequeue(search);
    if (find_next(search)) {
        TAILQ_INSERT_TAIL(&lane->waiting, search, link);
        search->lane = lane;
    }
    return has_room && !is_full(scan, 0);
}

static void on_scanned(struct scan *scan);

static struct scan *open_scan(struct lane *lane, struct search *first)
{
    struct scan *scan = scan_create(first, lane->kind == LANE_EXHAUSTIVE);
    if (!scan) {
        failure_set(first->failure, GPUTOPK_OVERLOADED, "out of memory");
        withdraw(first);
        return NULL;
    }
    scan->engine = lane->scheduler->engine;
    scan->blocks = lane->scheduler->blocks;
    scan->lane = lane;
    scan->done = on_scanned;
    return scan;
}

/* NULL if nothing waits. */
static struct scan *fill_scan(struct lane *lane)
{
    uint64_t now_ns = thread_now_ns();
    struct scan *scan = NULL;
    for (struct search *search = TAILQ_FIRST(&lane->waiting), *next = NULL; search; search = next) {
        next = TAILQ_NEXT(search, link);
        if (!check(search, now_ns)) {
            continue;
        }
        catch_up(search);
        scan = scan ? scan : open_scan(lane, search);
        if (scan && scan->snapshot == search->snapshot) {
            search->started_ns = search->started_ns ? search->started_ns : now_ns;
            if (!take_from(scan, search)) {
                break;
            }
        }
    }
    return scan;
}

static unsigned most_scans_like(const struct scan *scan)
{
    if (!scan->on_cpu) {
        return scan->job.query_count == SEARCH_MAX_QUERIES ? FULL_GPU_SCANS : GPU_SCANS;
    }
    return search_cpu_ns(&scan->job) < BRIEF_NS ? engine_cpu_threads(scan->engine) : 1;
}

static void advance(struct lane *lane)
{
    for (struct scan *scan; lane->scans < lane->most_scans && (scan = fill_scan(lane));) {
        lane->scans++;
        lane->most_scans = most_scans_like(scan);
        scan_start(scan);
    }
    if (!lane->scans) {
        LIST_REMOVE(lane, link);
        free(lane);
    }
}

/* ---- After a scan ---- */

static void settle_query(struct scheduler *scheduler, const struct scan *scan, struct scan_query query)
{
    struct search *search = query.search;
    if (query.is_unfit) {
        search_refuse_query(search, query.number);
    } else if (scan->failure.status != GPUTOPK_OK) {
        *search->failure = scan->failure;
    } else if (search->matches->counts[query.number] == SEARCH_GAVE_UP) {
        search->has_gaps = true;
        scheduler->fallbacks++;
    } else {
        scheduler->queries++;
    }
    if (scan->used_gpu || !search->matches->backend) {
        search->matches->backend = scan->used_gpu ? GPUTOPK_BACKEND_GPU : GPUTOPK_BACKEND_CPU;
    }
    if (--search->running > 0 || search->lane) {
        return;
    }
    if (search->has_gaps && !search->fills_gaps && !has_failed(search)) {
        search->fills_gaps = true;
        search->next = 0;
        enqueue(scheduler, search);
    } else {
        end(search);
    }
}

/* The lane's next scan starts before the replies to this one are made. */
static void on_scanned(struct scan *scan)
{
    struct scheduler *scheduler = scan->lane->scheduler;
    scheduler->scans++;
    scheduler->scored += scan->scored;
    scan->lane->scans--;
    advance(scan->lane);
    for (int64_t i = 0; i < scan->job.query_count; i++) {
        settle_query(scheduler, scan, scan->queries[i]);
    }
    free(scan);
}

/* ---- Joining a lane ---- */

static void on_sweep(uv_timer_t *timer)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, sweep);
    uint64_t now_ns = thread_now_ns();
    bool has_deadlines = false;
    struct lane *lane = NULL;
    LIST_FOREACH(lane, &scheduler->lanes, link)
    {
        for (struct search *search = TAILQ_FIRST(&lane->waiting), *next = NULL; search; search = next) {
            next = TAILQ_NEXT(search, link);
            has_deadlines |= check(search, now_ns) && search->deadline_ns && !search->started_ns;
        }
    }
    if (!has_deadlines) {
        uv_timer_stop(timer);
    }
}

static struct lane *find_lane(struct scheduler *scheduler, const struct search *search)
{
    enum lane_kind kind = search->matches->query_count <= FEW_QUERIES ? LANE_FEW : LANE_MANY;
    kind = search->fills_gaps || search->matches->width > SEARCH_MAX_SCAN_K ? LANE_EXHAUSTIVE : kind;
    struct lane *lane = NULL;
    LIST_FOREACH(lane, &scheduler->lanes, link)
    {
        if (lane->collection == search->collection && lane->kind == kind && lane->on_cpu == search->on_cpu) {
            return lane;
        }
    }
    lane = malloc(sizeof *lane);
    if (lane) {
        *lane = (struct lane){.scheduler = scheduler,
                              .collection = search->collection,
                              .kind = kind,
                              .most_scans = 1,
                              .on_cpu = search->on_cpu};
        TAILQ_INIT(&lane->waiting);
        LIST_INSERT_HEAD(&scheduler->lanes, lane, link);
    }
    return lane;
}

static void enqueue(struct scheduler *scheduler, struct search *search)
{
    struct lane *lane = find_lane(scheduler, search);
    if (!lane) {
        failure_set(search->failure, GPUTOPK_OVERLOADED, "out of memory");
        end(search);
        return;
    }
    if (search->deadline_ns && lane->scans && !uv_is_active((uv_handle_t *)&scheduler->sweep)) {
        uv_timer_start(&scheduler->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    }
    search->lane = lane;
    TAILQ_INSERT_TAIL(&lane->waiting, search, link);
    advance(lane);
}

static bool suits_cpu(const struct engine *engine, const struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    if (search->request->backend == GPUTOPK_BACKEND_CPU || !engine_gpu_count(engine) ||
        (snapshot->count && !snapshot->gpu_bytes)) {
        return true;
    }
    struct search_job job = {.space = search_space_of(&search->collection->settings),
                             .granules = snapshot->rows / SEARCH_GRANULE + 1,
                             .query_count = search->matches->query_count,
                             .total_k = search->matches->query_count * search->matches->width};
    return search->request->backend == GPUTOPK_BACKEND_AUTO &&
           engine_has_backend(engine, GPUTOPK_BACKEND_CPU) && search_cpu_ns(&job) <= TINY_NS;
}

/* What a scan of one of its queries needs; and for several, up to an eighth of the budget, so that its scans
 * are not cut small. */
size_t scheduler_working_size(const struct scheduler *scheduler, const struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    size_t budget = scheduler->blocks->budget->size, queries = (size_t)search->matches->query_count;
    struct search_job job = {.space = search_space_of(&search->collection->settings),
                             .granules = snapshot->rows / SEARCH_GRANULE + 1,
                             .query_count = 1,
                             .greatest_k = search->matches->width,
                             .total_k = search->matches->width};
    if (!job.total_k || !queries) {
        return 0;
    }
    bool on_cpu = suits_cpu(scheduler->engine, search);
    size_t each =
        scan_count_parts(snapshot, on_cpu) * (size_t)job.total_k * (sizeof(int64_t) + sizeof(float)) +
        job.space.dimension * sizeof(float);
    size_t size = block_cost(each + (size_t)scan_shared_numbers(search->request) * sizeof(int64_t));
    if (on_cpu) {
        size +=
            size_min(search_cpu_working_size(&job, engine_cpu_threads(scheduler->engine)), budget / 8 * 3);
    }
    size_t others = each * size_min(queries - 1, SEARCH_MAX_QUERIES);
    size = size_max(size, size_min(others * SCAN_SHARE, budget / 8));
    return size > SLIGHT_WORKING_SIZE ? size : 0;
}

void scheduler_submit(struct scheduler *scheduler, struct search *search)
{
    struct matches *matches = search->matches;
    search->on_cpu = suits_cpu(scheduler->engine, search);
    if (matches->width && matches->query_count) {
        enqueue(scheduler, search);
        return;
    }
    matches->backend = search->on_cpu ? GPUTOPK_BACKEND_CPU : GPUTOPK_BACKEND_GPU;
    end(search);
}

void scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, struct engine *engine,
                    struct block_pool *blocks)
{
    scheduler->engine = engine;
    scheduler->blocks = blocks;
    uv_timer_init(loop, &scheduler->sweep);
}
