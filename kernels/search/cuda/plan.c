/* The numbers here were tuned on an H100, with bench-search-kernels. */
#include "kernels/search/cuda/plan.h"

enum {
    ALIGNMENT = 256,
    MOST_COPIED_NUMBERS = 1 << 17, /* more than these are taken to lie in the GPU's memory */

    NARROW_DIMENSION = 256, /* up to here the wide scan loses more on testing than it gains on multiplying */

    /* The sample is 1 tile in 128, or more while that takes hardly longer. Many queries gain most by it. */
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
    // NOLINTNEXTLINE(performance-no-int-to-ptr): without scratch there is no pointer to add to
    return (void *)address;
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
    job->segments = copy(next++, arena, job->segments, job->segment_count, sizeof *job->segments);
    job->vectors = copy(next++, arena, job->vectors, job->query_count * dimension, sizeof *job->vectors);
    job->centre = copy(next++, arena, job->centre, job->is_exhaustive ? 0 : dimension, sizeof *job->centre);
    job->queries = copy(next++, arena, job->queries, job->query_count, sizeof *job->queries);
    job->filters = copy(next++, arena, job->filters, job->filter_count, sizeof *job->filters);
    job->rules = copy(next++, arena, job->rules, job->rule_count, sizeof *job->rules);
    if (job->number_count <= MOST_COPIED_NUMBERS) {
        job->numbers = copy(next, arena, job->numbers, job->number_count, sizeof *job->numbers);
    }
}

static uint32_t tiles_of(const struct search_job *job)
{
    return (uint32_t)job->granules * (SEARCH_GRANULE / SEARCH_TILE);
}

static struct search_pass make_pass(const struct search_job *job, const struct search_gpu *gpu,
                                    uint32_t kernel)
{
#define SHAPE(queries, warps) {queries, warps},
    static const struct {
        uint32_t width, warps;
    } shapes[] = {SEARCH_SHAPES(SHAPE) SEARCH_WIDE_SHAPES(SHAPE)};
    uint32_t width = shapes[kernel - SEARCH_SCAN].width, warps = shapes[kernel - SEARCH_SCAN].warps;
    uint32_t chunks = kernel == SEARCH_SCAN       ? 0
                      : kernel < SEARCH_WIDE_SCAN ? search_chunks(job->space.dimension)
                                                  : search_wide_chunks(job->space.dimension);
    uint32_t groups = ((uint32_t)job->query_count + width - 1) / width;
    return (struct search_pass){.kernel = kernel,
                                .width = width,
                                .threads = warps * 32,
                                .shared_bytes = warps * SEARCH_WARP_BYTES +
                                                width * (SEARCH_QUERY_BYTES + chunks * SEARCH_CHUNK),
                                .groups = groups,
                                .blocks = within(gpu->multiprocessors / groups, 1, tiles_of(job))};
}

/* Of the scans before `end`, the narrowest that leaves the fewest groups, and a wide one rather than its
 * equal. */
static struct search_pass choose_pass(const struct search_job *job, const struct search_wishes *wishes,
                                      uint32_t end)
{
    struct search_pass best = make_pass(job, &wishes->gpu, SEARCH_SCAN);
    for (uint32_t kernel = SEARCH_SCAN + 1; kernel < end; kernel++) {
        struct search_pass pass = make_pass(job, &wishes->gpu, kernel);
        bool fits = pass.shared_bytes <= wishes->gpu.shared_bytes &&
                    pass.width <= wished_or(wishes->width, pass.width);
        if (fits && (pass.groups < best.groups || pass.width == best.width)) {
            best = pass;
        }
    }
    return best;
}

static uint32_t *take_codes(struct arena *arena, const struct search_job *job, struct search_pass pass)
{
    return take(arena, (int64_t)pass.groups * pass.width * search_wide_chunks(job->space.dimension),
                SEARCH_CHUNK);
}

static void plan_passes(struct search_plan *plan, const struct search_wishes *wishes, struct arena *arena)
{
    struct search_task *task = &plan->task;
    bool may_be_wide = wishes->gpu.has_wide_scan && task->job.space.dimension > NARROW_DIMENSION;
    plan->scan = choose_pass(&task->job, wishes, may_be_wide ? SEARCH_KERNELS : SEARCH_WIDE_SCAN);
    plan->sample = choose_pass(&task->job, wishes, SEARCH_WIDE_SCAN);
    plan->sample.kernel -= SEARCH_SHAPE_COUNT;
    task->width = plan->sample.width;
    task->codes = take_codes(arena, &task->job, plan->sample);
    if (plan->scan.kernel >= SEARCH_WIDE_SCAN) {
        task->wide_width = plan->scan.width;
        task->wide_codes = take_codes(arena, &task->job, plan->scan);
    }
}

static void plan_sample(struct search_task *task, const struct search_wishes *wishes, uint32_t tiles)
{
    uint32_t free_tiles = least_of(wishes->gpu.multiprocessors *
                                       within(task->job.query_count / 8, 2, SAMPLE_TILES_PER_MULTIPROCESSOR),
                                   tiles / DENSEST_SAMPLE);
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
    uint32_t tiles = tiles_of(job);
    uint32_t multiprocessors = wishes->gpu.multiprocessors;

    plan_passes(plan, wishes, arena);
    plan_sample(task, wishes, tiles);

    plan->scorers = wished_or(
        wishes->scorers, within(multiprocessors * SCORERS_PER_MULTIPROCESSOR / queries, 1, MOST_SCORERS));

    uint32_t room = within(SHARED_SURVIVORS / queries, LEAST_SURVIVORS, MOST_SURVIVORS);
    task->survivor_room = wished_or(wishes->survivor_room, least_of(room, rows));
    task->entry_room = wished_or(wishes->entry_room, least_of(room / 4, rows));
    task->sort_room = (uint32_t)job->greatest_k + search_sort_slack((uint32_t)job->greatest_k);
    plan->finishers = task->sort_room > 2 * SEARCH_THREADS ? SEARCH_MOST_THREADS : SEARCH_THREADS;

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
