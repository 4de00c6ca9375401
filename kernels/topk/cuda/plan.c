#include "kernels/topk/cuda/plan.h"

#include "kernels/topk/cuda/tuning.h"
#include "kernels/topk/job.h"

#define MAX_SLICES SLICE_THREADS /* a merging team has a thread for each */
#define MIN_HEADROOM 160         /* above `room`: more elements than one thread offers at a time */

/* What the plan needs to know of a job and the device. */
struct problem {
    uint64_t rows;
    uint64_t n;
    uint64_t k;
    uint64_t elements; /* in all rows, at the most */
    uint64_t element_size;
    bool uniform; /* all rows have the same length and k */
    bool has_ids;
    bool uneven; /* rows may differ in length */
    const struct gpu_traits *gpu;
    const struct plan_wishes *wishes;
};

static uint64_t min_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t max_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint32_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return (uint32_t)max_of(low, min_of(value, high));
}

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

struct team_shape team_shape_of(enum team_kind team)
{
#define TEAM_SHAPE(name, ...)                                                                                \
    case name:                                                                                               \
        return (struct team_shape){__VA_ARGS__};
    switch (team) {
    default:
        PLAN_TEAMS(TEAM_SHAPE)
    }
#undef TEAM_SHAPE
}

static uint64_t tile_length(const struct problem *problem, enum team_kind team)
{
    struct team_shape shape = team_shape_of(team);
    uint64_t vectors = shape.load ? RESIDENT_VECTORS(shape.load, problem->element_size) : STREAM_TILE_SIZE;
    return shape.threads * vectors * VECTOR_BYTES / problem->element_size;
}

/* Blocks that the device runs at once. */
static uint64_t resident_blocks(const struct problem *problem, enum team_kind team)
{
    return (uint64_t)problem->gpu->multiprocessors * team_shape_of(team).blocks_per_multiprocessor;
}

/* Whether rows will queue for every multiprocessor, so that throughput counts and not the time of one. */
static bool is_crowded(const struct problem *problem)
{
    return problem->rows >= tuning.crowd_rows * problem->gpu->multiprocessors;
}

/* Whether the typical row is known to be much shorter than the longest. */
static bool is_skewed(const struct problem *problem)
{
    return problem->elements < problem->rows * problem->n / 2;
}

/* The team that a test wishes for if it is one from `first` to `last`, or else the `chosen` one. */
static enum team_kind wished_team(const struct problem *problem, enum team_kind first, enum team_kind last,
                                  enum team_kind chosen)
{
    enum team_kind wished = problem->wishes->team;
    return wished >= first && wished <= last ? wished : chosen;
}

/* Takes `bytes` of scratch, and returns where they are. */
static size_t reserve(struct gpu_plan *plan, size_t bytes)
{
    size_t at = max_of(plan->scratch_bytes, sizeof(struct scratch_header));
    plan->scratch_bytes = at + divide_up(bytes, 16) * 16;
    return at;
}

/* The smallest team that suits a typical row. Many rows favour small teams, whose barriers are cheap and
 * whose phases overlap; with few rows, the time of one is all that counts. */
static enum team_kind choose_team(const struct problem *problem)
{
    uint64_t length = divide_up(problem->elements, max_of(problem->rows, 1));
    bool crowded = is_crowded(problem);
    uint64_t k = problem->k;

    uint64_t longest = length < problem->n / 8 ? 4 * length : problem->n; /* of all but a few rows */
    if (longest <= tile_length(problem, TEAM_RESIDENT_WARP) &&
        (k <= tuning.rows.warp_k || (crowded && longest <= tuning.rows.warp_crowd_length))) {
        return TEAM_RESIDENT_WARP;
    }
    if (longest <= tile_length(problem, TEAM_RESIDENT_BLOCK) && k <= tuning.rows.resident_k) {
        return TEAM_RESIDENT_BLOCK;
    }
    if (length <= (crowded ? tuning.rows.small_crowd_tiles : 1) * tile_length(problem, TEAM_SMALL_BLOCK) &&
        k <= (crowded ? tuning.rows.small_crowd_k : tuning.rows.small_k)) {
        return TEAM_SMALL_BLOCK;
    }
    uint64_t medium_blocks = resident_blocks(problem, TEAM_MEDIUM_BLOCK);
    bool saves_a_wave =
        problem->rows > resident_blocks(problem, TEAM_LARGE_BLOCK) && problem->rows <= medium_blocks;
    bool is_short = crowded && length <= tuning.rows.medium_tiles * tile_length(problem, TEAM_MEDIUM_BLOCK);
    return k <= tuning.rows.medium_k && (saves_a_wave || is_short) ? TEAM_MEDIUM_BLOCK : TEAM_LARGE_BLOCK;
}

/* Pairs that a pool keeps when it cuts or sorts. */
static uint64_t room_for(const struct problem *problem, uint64_t threads)
{
    return min_of(problem->n, problem->k + max_of(problem->k / 8, threads / 2));
}

static uint64_t least_capacity(const struct problem *problem, uint64_t room)
{
    return min_of(problem->n, room + max_of(problem->k / 2, MIN_HEADROOM));
}

/* The most pairs that each team's pool can have in a block's shared memory. */
static uint64_t most_pairs(const struct problem *problem, struct team_shape shape)
{
    uint64_t bytes = (problem->gpu->shared_bytes - STATIC_SHARED_BYTES) / shape.teams_per_block / 16 * 16;
    return (bytes - pool_bytes(shape.threads, 1, problem->element_size)) / pair_bytes(problem->element_size);
}

/* Sizes the pool for `team`, or returns false if none fits in shared memory. */
static bool size_pool(const struct problem *problem, enum team_kind team, struct gpu_plan *plan)
{
    struct team_shape shape = team_shape_of(team);
    uint64_t pairs = most_pairs(problem, shape);
    uint64_t room = room_for(problem, shape.threads);
    uint64_t least = least_capacity(problem, room);
    if (room + least > pairs) {
        return false;
    }
    uint64_t wanted = max_of(5 * problem->k / 2 + shape.threads,
                             (uint64_t)shape.threads * (shape.teams_per_block > 1 ? 4 : 10));
    uint64_t busy_threads = min_of(problem->n * problem->element_size / VECTOR_BYTES, shape.threads);
    if (shape.load && 4 * problem->k > 3 * busy_threads) {
        wanted = max_of(wanted, tile_length(problem, team) + 32); /* their bests give no close bound */
    }
    wanted = problem->wishes->capacity ? problem->wishes->capacity : wanted;
    plan->room = (uint32_t)room;
    plan->capacity = clamp(wanted, least, min_of(problem->n, pairs - room));
    plan->shared_bytes = pool_bytes(shape.threads, plan->capacity + plan->room, problem->element_size);
    return true;
}

/* Chooses among the regimes that have a pool. */
static enum regime choose_regime(const struct problem *problem, struct gpu_plan *plan)
{
    uint64_t tile = tile_length(problem, TEAM_LARGE_BLOCK);
    uint64_t tiles = divide_up(problem->n, tile);
    uint64_t resident = resident_blocks(problem, TEAM_LARGE_BLOCK);
    bool is_light = problem->elements * problem->element_size <= tuning.slices.light_bytes &&
                    16 * problem->rows <= problem->gpu->multiprocessors;
    uint64_t slots = is_light ? problem->gpu->multiprocessors : resident;
    uint64_t even_slices =
        tiles < tuning.slices.least_tiles ? 1 : min_of(tiles, slots / max_of(problem->rows, 1));
    uint64_t slice_length =
        clamp(problem->elements / max_of(resident, 1), 2 * tile, tuning.slices.most_length);
    bool skewed = is_skewed(problem) || problem->n > tuning.slices.most_length;

    enum regime regime = problem->wishes->regime >= REGIME_ROWS ? problem->wishes->regime : REGIME_ANY;
    if (regime == REGIME_ANY && problem->uneven && skewed && problem->rows > 4 &&
        problem->n >= 2 * slice_length) {
        regime = REGIME_RAGGED;
    } else if (regime == REGIME_ANY) {
        regime = even_slices > 1 ? REGIME_SLICES : REGIME_ROWS;
    }

    uint64_t wished = problem->wishes->slices;
    if (regime == REGIME_SLICES) {
        plan->slices = clamp(wished ? wished : even_slices, 1, MAX_SLICES);
        plan->slots = (uint32_t)(problem->rows * plan->slices);
    } else if (regime == REGIME_RAGGED) {
        plan->slices = MAX_SLICES;
        plan->slice_length = (uint32_t)(wished ? max_of(problem->n / wished, 1) : slice_length);
        plan->slots = (uint32_t)(problem->elements / plan->slice_length + 1);
    }
    return regime;
}

static void plan_sample(const struct problem *problem, struct gpu_plan *plan)
{
    uint32_t vector_size = (uint32_t)(VECTOR_BYTES / problem->element_size);
    plan->sampling = guess_sampling((uint32_t)problem->n, (uint32_t)problem->k,
                                    team_shape_of(plan->team).threads, vector_size, plan->guessing);
    if (plan->regime != REGIME_SLICES || plan->slices < SURVEY_BLOCKS ||
        (problem->n / vector_size < tuning.slices.least_vectors_to_survey && !problem->wishes->survey)) {
        return;
    }
    /* A block reports only its best, so most blocks must see no winner. */
    float share = (float)problem->k / (float)problem->n;
    for (uint32_t vectors = GUESS_MAX_SAMPLES; vectors && !plan->surveyed; vectors /= 2) {
        struct guess guess =
            guess_place(guess_chance(share, vectors * vector_size), SLICE_THREADS, SURVEY_BLOCKS);
        if (guess.within == 1 && plan->guessing != GUESS_TOO_LOW) {
            plan->sampling = (struct sampling){vectors, vector_size, guess_as_told(guess, plan->guessing)};
            plan->surveyed = true;
        }
    }
}

static bool plan_pools(const struct problem *problem, struct gpu_plan *plan)
{
    plan->regime = choose_regime(problem, plan);
    plan->team = wished_team(problem, TEAM_RESIDENT_WARP, TEAM_LARGE_BLOCK, choose_team(problem));
    bool fits_large_block = size_pool(problem, TEAM_LARGE_BLOCK, plan);
    if (!fits_large_block) {
        return false;
    }
    if (plan->regime == REGIME_ROWS) {
        plan->team = size_pool(problem, plan->team, plan) ? plan->team : TEAM_LARGE_BLOCK;
    } else if (plan->regime == REGIME_SLICES) {
        plan->team = TEAM_LARGE_BLOCK;
    } else if (team_shape_of(plan->team).load) {
        plan->team = TEAM_SMALL_BLOCK; /* only a streaming team hands rows over */
    }
    plan->prefetch = plan->regime == REGIME_ROWS && is_crowded(problem) &&
                     problem->k > tuning.rows.prefetch_above_k &&
                     problem->n <= tuning.rows.prefetch_tiles * tile_length(problem, plan->team);
    if (problem->uniform && plan->regime != REGIME_RAGGED && problem->n) {
        plan_sample(problem, plan);
    }

    if (plan->regime != REGIME_ROWS) {
        plan->second_round = problem->wishes->second_round ||
                             problem->n * problem->element_size > tuning.slices.most_bytes_to_redo;
        plan->records = reserve(plan, (size_t)plan->slots * SLICE_RECORD_BYTES);
        plan->survivors = reserve(plan, (size_t)plan->slots * plan->room * pair_bytes(problem->element_size));
    }
    return true;
}

static bool holds_short_rows(const struct problem *problem, enum team_kind team)
{
    struct team_shape shape = team_shape_of(team);
    return problem->k <= shape.threads &&
           problem->n <= (uint64_t)shape.threads * SHORT_ELEMENTS(shape.load, problem->element_size);
}

/* A smaller group sorts in fewer steps, but its lanes hold more, and below 2k lanes it merges often. */
static bool suits_smaller_group(const struct problem *problem, enum team_kind team)
{
    uint64_t lanes = team_shape_of(team).threads;
    uint64_t warps = problem->rows * lanes / 32 / problem->gpu->multiprocessors;
    if (2 * problem->k <= lanes) {
        return warps >= tuning.short_rows.packing_warps || problem->n <= tuning.short_rows.light_load * lanes;
    }
    bool merges_cheaply = problem->element_size <= 2 || problem->n <= tuning.short_rows.light_load * lanes;
    return warps >=
           (merges_cheaply ? tuning.short_rows.cheap_merging_warps : tuning.short_rows.merging_warps);
}

static bool plan_short(const struct problem *problem, struct gpu_plan *plan)
{
    enum team_kind team = TEAM_WHOLE_WARP;
    while (team > TEAM_QUARTER_WARP && holds_short_rows(problem, team - 1) &&
           suits_smaller_group(problem, team - 1)) {
        team--;
    }
    team = wished_team(problem, TEAM_QUARTER_WARP, TEAM_WHOLE_WARP, team);
    if (!holds_short_rows(problem, team)) {
        return false;
    }
    plan->regime = REGIME_SHORT;
    plan->team = team;
    return true;
}

/* As many blocks for a row as can each have a multiprocessor and enough to read, or that are needed to have
 * three columns for each winner. A cluster's bound is looser, so it gets six. */
static uint64_t choose_cluster(const struct problem *problem, uint64_t most)
{
    uint64_t bytes = problem->n * problem->element_size;
    uint64_t columns = (uint64_t)team_shape_of(TEAM_MANY_COLUMNS).threads * THREAD_COLUMNS;
    uint64_t blocks = 1;
    for (uint64_t more = 2; more <= most; more *= 2) {
        /* A cluster lies within one group of multiprocessors, and larger ones leave more of them unused. */
        bool fits = (problem->rows + 1) * more <= problem->gpu->multiprocessors + 2;
        bool pays =
            bytes >= tuning.columns.cluster_row_bytes && bytes / more >= tuning.columns.least_block_bytes;
        if (fits && (pays || (blocks > 1 ? 6 : 3) * problem->k > blocks * columns)) {
            blocks = more;
        }
    }
    return blocks;
}

/* Columns give a closer bound than a sample, whatever the input, and need one launch where slices need two.
 * But they read winners twice, and a cluster cannot fill the device. */
static bool suits_columns(const struct problem *problem, uint64_t blocks)
{
    uint64_t bytes = problem->n * problem->element_size;
    uint64_t columns = blocks * team_shape_of(TEAM_MANY_COLUMNS).threads * THREAD_COLUMNS;
    bool lone = 100 * problem->rows * blocks <= tuning.columns.lone_percent * problem->gpu->multiprocessors;
    bool resident = team_shape_of(choose_team(problem)).load;
    if (resident || problem->n < tuning.columns.least_length ||
        2 * problem->k > min_of(columns, problem->n) || is_skewed(problem) ||
        bytes / blocks > (lone ? tuning.columns.most_lone_block_bytes : tuning.columns.most_block_bytes)) {
        return false;
    }
    if (problem->k < tuning.columns.large_k) {
        return problem->rows * bytes <= tuning.columns.cached_bytes && !is_crowded(problem);
    }
    bool dense = problem->k * tuning.columns.dense_share > problem->n && problem->element_size >= 4 &&
                 bytes >= tuning.columns.dense_bytes;
    return problem->rows * bytes <= tuning.columns.cached_bytes ||
           (bytes <= tuning.columns.uncached_bytes && !dense);
}

/* Fewer threads have cheaper barriers and let more blocks overlap. More have more columns and more loads in
 * flight. */
static enum team_kind choose_column_team(const struct problem *problem, uint64_t blocks)
{
    uint64_t bytes = problem->n * problem->element_size / blocks;
    if (problem->rows > problem->gpu->multiprocessors) {
        bool queue = problem->rows > resident_blocks(problem, TEAM_MANY_COLUMNS);
        if (queue && problem->k >= tuning.columns.heavy_k && bytes >= tuning.columns.queueing_heavy_bytes) {
            return TEAM_MOST_COLUMNS; /* with fewer rows in progress, more of the second reading is cached */
        }
        uint64_t few_k = queue ? tuning.columns.queueing_few_k : tuning.columns.sharing_few_k;
        return problem->k <= few_k && bytes <= tuning.columns.sharing_few_bytes ? TEAM_FEW_COLUMNS
                                                                                : TEAM_MANY_COLUMNS;
    }
    if (problem->k <= tuning.columns.few_k && bytes <= tuning.columns.few_bytes) {
        return TEAM_FEW_COLUMNS;
    }
    bool heavy = problem->k >= tuning.columns.heavy_k && bytes >= tuning.columns.heavy_bytes;
    return heavy ? TEAM_MOST_COLUMNS : TEAM_MANY_COLUMNS;
}

/* Not for jobs with labels: a certain bound would have to read them all. */
static bool plan_columns(const struct problem *problem, struct gpu_plan *plan)
{
    const struct plan_wishes *wishes = problem->wishes;
    uint64_t most_blocks = max_of(problem->gpu->cluster_blocks, 1);
    uint64_t blocks =
        wishes->slices ? min_of(wishes->slices, most_blocks) : choose_cluster(problem, most_blocks);
    if (problem->has_ids || (wishes->regime != REGIME_COLUMNS && !suits_columns(problem, blocks))) {
        return false;
    }
    enum team_kind team =
        wished_team(problem, TEAM_FEW_COLUMNS, TEAM_MOST_COLUMNS, choose_column_team(problem, blocks));
    struct team_shape shape = team_shape_of(team);
    uint64_t size = problem->element_size;

    /* With one column each, a run of winners may bring all of a thread's elements along. */
    bool one_column_each = problem->k <= tuning.columns.large_k && 4 * problem->k <= shape.threads * blocks;
    uint64_t wanted = max_of((one_column_each ? THREAD_COLUMNS : 3) * problem->k + 1024,
                             blocks > 1 ? tuning.columns.cluster_pairs : 0);
    uint64_t room = room_for(problem, shape.threads);
    uint64_t capacity =
        clamp(wishes->capacity ? wishes->capacity : wanted, least_capacity(problem, room), problem->n);

    /* Each round of loads leaves a vector of peaks for each thread, where the pool later sorts. */
    uint64_t rounds = divide_up(problem->n * size, blocks * shape.threads * COLUMN_LOAD * VECTOR_BYTES);
    uint64_t pairs = capacity + max_of(room, rounds * shape.threads * VECTOR_BYTES / pair_bytes(size));
    if (pairs > most_pairs(problem, shape)) {
        return false;
    }
    plan->regime = REGIME_COLUMNS;
    plan->team = team;
    plan->cluster_blocks = (uint32_t)blocks;
    plan->one_column_each = one_column_each;
    plan->room = (uint32_t)room;
    plan->capacity = (uint32_t)capacity;
    plan->shared_bytes = pool_bytes(shape.threads, (uint32_t)pairs, size);
    return true;
}

/* Decides whether a sampled bound is worth having, and how many candidates a row may yield under it. */
static void size_candidates(const struct problem *problem, struct wide_plan *wide)
{
    uint32_t draws = GUESS_DRAWS(problem->element_size);
    uint32_t groups = clamp(problem->n / 16 / draws, 1, WIDE_MAX_GROUPS);
    groups -= groups > 1 && groups % 2; /* guess_place() is surer of an even number */
    struct guess guess = guess_place((float)problem->k / (float)max_of(problem->n, 1), draws, groups);
    double reach = guess_reach(guess, draws, groups);
    uint64_t candidates =
        problem->wishes->capacity ? problem->wishes->capacity : (uint64_t)(reach * (double)problem->n);
    candidates = max_of(candidates, problem->k + VECTOR_BYTES);
    bool guessed = candidates < problem->n - problem->n / 8;
    wide->groups = guessed ? groups : 0;
    wide->candidates = (uint32_t)(guessed ? candidates : problem->n);
}

static void plan_wide(const struct problem *problem, struct gpu_plan *plan, struct wide_plan *wide)
{
    *wide = (struct wide_plan){0};
    plan->regime = REGIME_WIDE;
    size_candidates(problem, wide);

    size_t buffer_bytes = (size_t)wide->candidates * pair_bytes(problem->element_size);
    uint64_t tiles = divide_up(problem->n * problem->element_size,
                               (uint64_t)WIDE_TILE_VECTORS(problem->element_size) * VECTOR_BYTES);
    wide->pieces = (uint32_t)tiles + 2;
    size_t row_bytes =
        2 * buffer_bytes + (size_t)wide->pieces * WIDE_PLACE_BYTES + 2 * (size_t)WIDE_STATE_BYTES;
    uint64_t wave_rows =
        problem->wishes->wave_rows ? problem->wishes->wave_rows : tuning.wide.wave_bytes / row_bytes;
    wide->wave_rows = clamp(wave_rows, 1, max_of(problem->rows, 1));

    /* Where lengths differ, one row may hold all the work of its wave. */
    uint64_t chunks =
        max_of(resident_blocks(problem, TEAM_LARGE_BLOCK) * (wide->wave_rows > 8 ? 3 : 1) / wide->wave_rows,
               problem->uneven ? 8 : 1);
    uint64_t filter_chunks = (uint64_t)problem->gpu->multiprocessors * WIDE_FILTER_BLOCKS / wide->wave_rows;
    wide->filter_chunks =
        clamp(max_of(filter_chunks, problem->uneven ? tiles / 16 : 1), 1, clamp(tiles, 1, WIDE_MAX_CHUNKS));
    wide->sort_chunks =
        clamp(divide_up(buffer_bytes, WIDE_SORT_TILE_BYTES), 1, min_of(chunks, WIDE_MAX_CHUNKS));

    size_t rows = wide->wave_rows;
    wide->states = reserve(plan, rows * WIDE_STATE_BYTES);
    wide->guesses = reserve(plan, rows * wide->groups * pair_bytes(problem->element_size));
    wide->places = reserve(plan, rows * wide->pieces * WIDE_PLACE_BYTES);
    wide->digit_counts = reserve(plan, rows * wide->sort_chunks * WIDE_SORT_DIGITS * 4);
    wide->digit_totals = reserve(plan, rows * WIDE_SORT_DIGITS * 4);
    wide->buffers[0] = reserve(plan, rows * buffer_bytes);
    wide->buffers[1] = reserve(plan, rows * buffer_bytes);
}

void plan_job(const gputopk_job *job, const struct gpu_traits *gpu, const struct plan_wishes *wishes,
              struct gpu_plan *plan, struct wide_plan *wide)
{
    struct problem problem = {
        .rows = (uint64_t)job->rows,
        .n = (uint64_t)job->n,
        .k =
            clamp((uint64_t)job->k, job->n > 0, (uint64_t)job->n), /* `nan: raise` looks for a best element */
        .elements = (uint64_t)(job->rows * job->n),
        .element_size = job_element_size(job),
        .uneven = job->offsets.data || job->starts.data || job->lengths.data,
        .uniform = job_is_uniform(job),
        .has_ids = job->ids,
        .gpu = gpu,
        .wishes = wishes,
    };
    if (job->offsets.data) {
        problem.elements = min_of(problem.elements, (uint64_t)job->packed_size);
    }

    *plan = (struct gpu_plan){.guessing = wishes->guessing, .cluster_blocks = 1};
    plan->index_shift = (uint32_t)__builtin_clz((uint32_t)max_of(problem.n, 2) - 1);
    if (job->nan == GPUTOPK_NAN_RAISE) {
        reserve(plan, 0);
    }
    bool is_free = wishes->regime == REGIME_ANY;
    if (((is_free || wishes->regime == REGIME_SHORT) && plan_short(&problem, plan)) ||
        ((is_free || wishes->regime == REGIME_COLUMNS) && plan_columns(&problem, plan))) {
        return;
    }
    if (wishes->regime == REGIME_WIDE || !plan_pools(&problem, plan)) {
        plan_wide(&problem, plan, wide);
    }
}
