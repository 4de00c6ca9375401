/* Every shape and fallback gives the oracle's answer. A CUDA context is slow to make, so each test holds many
 * cases. */
#include "tests/kernels/cuda/mirror.h"
#include "tests/kernels/search/cuda/replica.h"
#include "tests/kernels/search/oracle.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

TestSuite(paths, .init = require_gpu);

static const struct search_wishes usual = {0};
static const struct search_gpu small_gpu = {.multiprocessors = 3, .shared_bytes = 64 << 10};
static const struct search_gpu few_multiprocessors = {
    .multiprocessors = 2, .shared_bytes = UINT32_MAX, .has_wide_scan = true};

static struct replica_outcome run(uint64_t seed, struct trial_spec spec, bool is_exhaustive,
                                  struct search_wishes wishes)
{
    struct trial trial;
    struct replica replica;
    trial_make(&trial, seed, spec);
    replica_open(&replica, &trial, seed % 16 < PINNINGS ? (enum pinning)(seed % 16) : PIN_NOTHING);
    struct replica_outcome outcome = replica_run(&replica, is_exhaustive, wishes);
    replica_close(&replica);
    trial_free(&trial);
    return outcome;
}

static struct replica_outcome scan(uint64_t seed, struct trial_spec spec, struct search_wishes wishes)
{
    return run(seed, spec, false, wishes);
}

static struct trial_spec plain(enum vectors_kind kind, uint32_t metric, int64_t rows, int64_t k)
{
    return (struct trial_spec){
        {96, metric, GPUTOPK_FLOAT32}, kind, .rows = rows, .queries = 5, .k = k, .is_plain = true};
}

/* Small enough for compute-sanitizer's racecheck. */
Test(paths, each_kernel)
{
    for (uint32_t width = SEARCH_BAND; width <= SEARCH_MAX_QUERIES; width *= 2) {
        struct trial_spec spec = {
            .space.dimension = 260, .kind = VECTORS_NORMAL, .rows = 700, .queries = width - 1, .k = 3};
        struct search_wishes wishes = {.gpu = small_gpu, .sample_tiles = 6, .scorers = 1};
        scan(width + 1, spec, wishes);
        wishes.gpu = few_multiprocessors;
        scan(width + 2, spec, wishes);
    }
    struct trial_spec ties = plain(VECTORS_EQUAL, GPUTOPK_DOT, 2500, 40);
    ties.queries = 1;
    cr_assert(!scan(1, ties, (struct search_wishes){.gpu = small_gpu}).given_up);
    struct trial_spec long_result = {.space.dimension = 5, .rows = 6000, .queries = 1, .k = 5000};
    run(2, long_result, true, (struct search_wishes){.gpu = small_gpu, .entry_room = 4500});
}

Test(paths, drawn_jobs_that_are_too_small_for_a_guess_never_give_up)
{
    for (uint32_t seed = 0; seed < 300; seed++) {
        struct trial_spec spec = {.rows = 1 + (int64_t)(seed * seed % 1200)};
        cr_assert(
            !scan(seed, spec, (struct search_wishes){.gpu = seed % 2 ? small_gpu : usual.gpu}).given_up);
    }
}

Test(paths, drawn_jobs_with_a_guess)
{
    for (uint32_t seed = 1000; seed < 1300; seed++) {
        scan(seed, (struct trial_spec){0},
             (struct search_wishes){.sample_tiles = 1 + seed % 23, .scorers = seed % 5});
    }
}

Test(paths, drawn_jobs_of_every_width)
{
    for (uint32_t seed = 2000; seed < 2090; seed++) {
        struct trial_spec spec = {.queries = 1 + (int64_t)(seed * 37 % SEARCH_MAX_QUERIES),
                                  .space.dimension = seed % 5 ? 257 + seed * 3 % 500 : 0,
                                  .rows = seed % 2 ? 200 : 1500};
        struct search_wishes wishes = {.gpu = seed % 4 ? few_multiprocessors : small_gpu,
                                       .width = (uint32_t)SEARCH_BAND << seed % 7,
                                       .sample_tiles = seed % 3 * 4};
        scan(seed, spec, wishes);
    }
}

Test(paths, a_row_without_a_bound_hides_no_neighbour)
{
    for (uint32_t seed = 0; seed < 8; seed++) {
        struct trial_spec spec = {{seed % 2 ? 4 : 260, GPUTOPK_L2, GPUTOPK_FLOAT32},
                                  VECTORS_MIXED_ROWS,
                                  .rows = 300,
                                  .queries = 70,
                                  .k = 300};
        cr_assert(!scan(seed, spec, usual).given_up);
    }
}

Test(paths, drawn_exhaustive_jobs)
{
    for (uint32_t seed = 3000; seed < 3200; seed++) {
        run(seed, (struct trial_spec){0}, true, (struct search_wishes){.entry_room = seed % 3 * 173});
    }
}

Test(paths, an_exhaustive_job_takes_any_k)
{
    for (uint32_t seed = 0; seed < 12; seed++) {
        struct trial_spec spec = {.space.dimension = 8, .rows = 30000, .queries = 3, .k = 700 << seed % 8};
        run(seed, spec, true, (struct search_wishes){.entry_room = seed % 3 * 5001});
    }
}

Test(paths, the_limits)
{
    for (uint32_t seed = 0; seed < 6; seed++) {
        struct trial_spec spec = {
            .space.dimension = SEARCH_MAX_DIMENSION >> seed, .rows = 200, .queries = 20};
        scan(seed, spec, (struct search_wishes){.sample_tiles = 2});
        run(seed, spec, true, usual);
        spec = (struct trial_spec){
            .space.dimension = 24, .rows = 40000, .segments = 600, .queries = 3, .k = SEARCH_MAX_SCAN_K};
        cr_assert(!scan(seed + PINNINGS, spec, usual).given_up);
    }
}

Test(paths, filters_and_deletions_do_not_spoil_a_guess)
{
    for (uint32_t seed = 0; seed < 12; seed++) {
        struct trial_spec spec = {.space.dimension = seed < 11 ? 40 : 264,
                                  .kind = VECTORS_NORMAL,
                                  .rows = 60000,
                                  .queries = 3 + (int64_t)(seed * seed),
                                  .k = 10};
        struct search_wishes wishes = {.gpu = seed % 3 ? usual.gpu : small_gpu, .entry_room = 60000};
        cr_assert(!scan(seed, spec, wishes).given_up, "seed %u", seed);
    }
}

Test(paths, few_rows_are_scored_even_where_they_crowd)
{
    for (uint32_t metric = GPUTOPK_DOT; metric <= GPUTOPK_L2; metric++) {
        for (enum vectors_kind kind = VECTORS_NORMAL; kind <= VECTORS_CLUSTERED; kind++) {
            struct replica_outcome outcome = scan(metric, plain(kind, metric, 50000, 10), usual);
            cr_assert(!outcome.given_up && outcome.most_scored < 2500, "metric %u, kind %d: %ld were scored",
                      metric, kind, outcome.most_scored);
        }
    }
}

/* With only one row in `period` left. */
static int64_t most_scored_after_deletions(int64_t period)
{
    struct trial trial;
    struct replica replica;
    trial_make(&trial, 1, plain(VECTORS_NORMAL, GPUTOPK_DOT, 50000, 100));
    for (int64_t i = 0; i < trial.job.segment_count; i++) {
        for (int64_t row = 0; row < trial.job.segments[i].rows; row++) {
            ((uint64_t *)trial.job.segments[i].ends)[row] = row % period ? 0 : SEARCH_NEVER;
        }
    }
    oracle_search(&trial.expected);
    replica_open(&replica, &trial, PIN_NOTHING);
    struct replica_outcome outcome = replica_run(&replica, false, (struct search_wishes){.scorers = 2});
    cr_assert(!outcome.given_up);
    replica_close(&replica);
    trial_free(&trial);
    return outcome.most_scored;
}

Test(paths, deleted_survivors_do_not_keep_the_bar_low)
{
    int64_t before = most_scored_after_deletions(1), after = most_scored_after_deletions(3);
    cr_assert(after < 2 * before, "%ld were scored, against %ld", after, before);
}

Test(paths, a_useless_bound_costs_only_time_while_there_is_room)
{
    for (uint32_t metric = GPUTOPK_DOT; metric <= GPUTOPK_L2; metric++) {
        cr_assert(!scan(metric, plain(VECTORS_EQUAL, metric, 30000, 100), usual).given_up);
        cr_assert(!scan(metric, plain(VECTORS_ALIKE, metric, 30000, 100), usual).given_up);
    }
}

Test(paths, a_scan_gives_up_without_room_or_after_a_rash_guess)
{
    static const struct search_wishes wishes[] = {
        {.survivor_room = 99},
        {.entry_room = 99},
        {.sample_tiles = 300, .sample_share = 1e-6F},
    };
    for (size_t i = 0; i < COUNT(wishes); i++) {
        struct trial_spec spec = plain(VECTORS_NORMAL, GPUTOPK_DOT, 10000, 100);
        cr_assert(scan(i, spec, wishes[i]).given_up == spec.queries, "wish %zu", i);
    }
}

Test(paths, too_little_scratch_and_too_great_a_k_are_refused)
{
    struct search_job job = {{8, GPUTOPK_DOT, GPUTOPK_FLOAT32},
                             .segment_count = 1,
                             .granules = 1,
                             .query_count = 1,
                             .greatest_k = 1};
    size_t size = 0;
    cr_assert(search_gpu_prepare() == GPUTOPK_OK && search_gpu_scratch_size(&job, &size) == GPUTOPK_OK);
    cr_assert(search_enqueue_gpu(&job, &job, size - 1, NULL) == GPUTOPK_INVALID_ARGUMENT);
    job.greatest_k = SEARCH_MAX_SCAN_K + 1;
    cr_assert(search_gpu_scratch_size(&job, &size) == GPUTOPK_INVALID_ARGUMENT);
}
