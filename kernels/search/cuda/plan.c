/* The numbers here were tuned on an H100, with tests/bench/search. */
#include "kernels/search/cuda/plan.h"

enum {
    ALIGNMENT = 256,
    MOST_COPIED_NUMBERS = 1 << 17, /* more than these are taken to lie in the GPU's memory */

    /* The sample is 1 tile in 128, but a tile for each warp of the GPU takes no longer than fewer do. */
    SPARSEST_SAMPLE = 128,
    DENSEST_SAMPLE = 8,
    SAMPLE_TILES_PER_MULTIPROCESSOR = 8,
    UNSAMPLED_TILES = 64, /* so few rows may as well all survive */
    LEAST_MAXIMA = 512,

    /* The queries share this room for survivors, within limits for each. A quarter of them may be entries. */
    SHARED_SURVIVORS = 1 << 21,
    LEAST_SURVIVORS = 1 << 16,
    MOST_SURVIVORS = 1 << 19,

    SCORERS_PER_MULTIPROCESSOR = 4,
    MOST_SCORERS = 128,
    LEAST_SORT_ROOM = 512,

    SHARED_SLAB_ROWS = 3 << 18, /* among the queries of an exhaustive job */
};

struct arena {
    uintptr_t start;
    size_t used;
};

static void *take(struct arena *arena, int64_t count, size_t size)
{
    uintptr_t address = arena->start + arena->used;
    arena->used += ((size_t)count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return (
        void *)address; // NOLINT(performance-no-int-to-ptr): without scratch there is no pointer to add to
}

static uint32_t least_of(int64_t one, int64_t other)
{
    return (uint32_t)(one < other ? one : other);
}

static uint32_t within(int64_t value, int64_t least, int64_t most)
{
    return least_of(value > least ? value : least, most);
}

static uint32_t power_of_two_from(uint32_t value)
{
    return value > 1 ? 2U << (31 - __builtin_clz(value - 1)) : 1;
}

static uint32_t wished_or(uint32_t wish, uint32_t usual)
{
    return wish ? wish : usual;
}

static const void *copy(struct search_copy *copy, struct arena *arena, const void *from, int64_t count,
                        size_t size)
{
    *copy = (struct search_copy){take(arena, count, size), from, (uint32_t)((size_t)count * size / 4)};
    return copy->to;
}

static void plan_copies(struct search_task *task, struct arena *arena)
{
    struct search_job *job = &task->job;
    struct search_copy *next = task->copies;
    int64_t dimension = job->space.dimension;
    job->vectors = copy(next++, arena, job->vectors, job->query_count * dimension, sizeof *job->vectors);
    job->segments = copy(next++, arena, job->segments, job->segment_count, sizeof *job->segments);
    job->centre = copy(next++, arena, job->centre, job->is_exhaustive ? 0 : dimension, sizeof *job->centre);
    job->queries = copy(next++, arena, job->queries, job->query_count, sizeof *job->queries);
    job->filters = copy(next++, arena, job->filters, job->filter_count, sizeof *job->filters);
    job->rules = copy(next++, arena, job->rules, job->rule_count, sizeof *job->rules);
    if (job->number_count <= MOST_COPIED_NUMBERS) {
        job->numbers = copy(next, arena, job->numbers, job->number_count, sizeof *job->numbers);
    }
}

/* Takes the narrowest shape that leaves the fewest groups. */
static void plan_shape(const struct search_job *job, const struct search_wishes *wishes,
                       struct search_plan *plan)
{
#define SHAPE(queries, warps) {queries, warps},
    static const struct {
        uint32_t queries, warps;
    } shapes[SEARCH_SHAPE_COUNT] = {SEARCH_SHAPES(SHAPE)};
    uint32_t pitch = search_chunks(job->space.dimension) * SEARCH_CHUNK;
    for (uint32_t i = 0; i < SEARCH_SHAPE_COUNT; i++) {
        uint32_t width = shapes[i].queries;
        uint32_t groups = ((uint32_t)job->query_count + width - 1) / width;
        uint32_t bytes = shapes[i].warps * SEARCH_WARP_BYTES + width * (SEARCH_QUERY_BYTES + (i ? pitch : 0));
        if (i == 0 || (groups < plan->groups && bytes <= wishes->gpu.shared_bytes &&
                       width <= wished_or(wishes->width, width))) {
            plan->shape = i;
            plan->task.width = width;
            plan->threads = shapes[i].warps * 32;
            plan->shared_bytes = bytes;
            plan->groups = groups;
        }
    }
}

static void plan_sample(struct search_task *task, const struct search_wishes *wishes, uint32_t tiles)
{
    uint32_t free_tiles =
        least_of(wishes->gpu.multiprocessors * SAMPLE_TILES_PER_MULTIPROCESSOR, tiles / DENSEST_SAMPLE);
    uint32_t usual = tiles > UNSAMPLED_TILES ? within(tiles / SPARSEST_SAMPLE, free_tiles, tiles) : 0;
    task->sample_tiles = least_of(wished_or(wishes->sample_tiles, usual), tiles);
    if (task->sample_tiles) {
        task->sample_share =
            wishes->sample_share > 0 ? wishes->sample_share : (float)task->sample_tiles / (float)tiles;
        uint32_t rank = search_rank_in_sample(task->job.greatest_k, task->sample_share);
        task->maxima_room = power_of_two_from(within(3 * rank, LEAST_MAXIMA, INT32_MAX));
    }
}

static void plan_scan(struct search_plan *plan, const struct search_wishes *wishes, struct arena *arena)
{
    struct search_task *task = &plan->task;
    const struct search_job *job = &task->job;
    int64_t queries = job->query_count;
    int64_t rows = job->granules * SEARCH_GRANULE;
    uint32_t tiles = (uint32_t)(rows / SEARCH_TILE);
    uint32_t multiprocessors = wishes->gpu.multiprocessors;

    plan_shape(job, wishes, plan);
    plan_sample(task, wishes, tiles);
    plan->scanners = within(least_of(multiprocessors / plan->groups, tiles), 1, INT32_MAX);
    plan->scorers = wished_or(
        wishes->scorers, within(multiprocessors * SCORERS_PER_MULTIPROCESSOR / queries, 1, MOST_SCORERS));
    task->ahead = wished_or(wishes->ahead, 6);
    uint32_t room = within(SHARED_SURVIVORS / queries, LEAST_SURVIVORS, MOST_SURVIVORS);
    task->survivor_room = wished_or(wishes->survivor_room, least_of(room, rows));
    task->entry_room = wished_or(wishes->entry_room, least_of(room / 4, rows));
    task->sort_room = power_of_two_from(within(2 * job->greatest_k, LEAST_SORT_ROOM, SEARCH_MAX_SCAN_K));

    task->codes =
        take(arena, (int64_t)plan->groups * task->width * search_chunks(job->space.dimension), SEARCH_CHUNK);
    task->maxima = take(arena, queries * task->maxima_room, sizeof *task->maxima);
    task->survivors = take(arena, queries * task->survivor_room, sizeof *task->survivors);
    task->cuts = take(arena, queries * plan->scorers, sizeof *task->cuts);
    if (job->filter_count) {
        task->marks = take(arena, job->filter_count * tiles, sizeof *task->marks);
        task->wanted = take(arena, tiles, sizeof *task->wanted);
    }
}

static void plan_exhaustive(struct search_task *task, const struct search_wishes *wishes, struct arena *arena)
{
    int64_t queries = task->job.query_count;
    int64_t rows = task->job.granules * SEARCH_GRANULE;
    task->entry_room = wished_or(wishes->entry_room, within(rows, 1, SHARED_SLAB_ROWS / queries));
    task->kept_room = least_of(task->job.greatest_k, rows);
    task->spare_entries = take(arena, queries * task->entry_room, sizeof *task->entries);
    task->kept = take(arena, queries * task->kept_room, sizeof *task->kept);
    task->spare_kept = take(arena, queries * task->kept_room, sizeof *task->kept);
}

void search_plan_job(const struct search_job *job, const struct search_wishes *wishes, void *scratch,
                     struct search_plan *plan)
{
    *plan = (struct search_plan){.task.job = *job};
    struct search_task *task = &plan->task;
    struct arena arena = {((uintptr_t)scratch + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, 0};
    plan_copies(task, &arena);
    if (job->is_exhaustive) {
        plan_exhaustive(task, wishes, &arena);
    } else {
        plan_scan(plan, wishes, &arena);
    }
    task->starts = take(&arena, job->segment_count + 1, sizeof *task->starts);
    task->states = take(&arena, job->query_count, sizeof *task->states);
    task->entries = take(&arena, job->query_count * task->entry_room, sizeof *task->entries);
    plan->scratch_bytes = arena.used + ALIGNMENT;
}
