/* Every regime, team and fallback gives the oracle's answer. A CUDA context is slow to make, so each test
 * holds many cases. */
#include "tests/kernels/cuda/mirror.h"
#include "tests/support/element.h"

#include <math.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

TestSuite(paths, .init = require_gpu);

/* Between them, these reach every kernel and every fallback. */
static const struct plan_wishes paths[] = {
    {.regime = REGIME_ANY},
    {.regime = REGIME_SHORT, .team = TEAM_QUARTER_WARP},
    {.regime = REGIME_SHORT, .team = TEAM_HALF_WARP},
    {.regime = REGIME_SHORT, .team = TEAM_WHOLE_WARP},
    {.regime = REGIME_COLUMNS, .team = TEAM_MANY_COLUMNS, .slices = 1},
    {.regime = REGIME_COLUMNS, .team = TEAM_FEW_COLUMNS, .slices = 16},
    {.regime = REGIME_COLUMNS, .team = TEAM_FEW_COLUMNS, .slices = 1, .capacity = 1},
    {.regime = REGIME_COLUMNS, .team = TEAM_MANY_COLUMNS, .slices = 4, .capacity = 1},
    {.regime = REGIME_COLUMNS, .team = TEAM_MOST_COLUMNS, .slices = 2},
    {.regime = REGIME_ROWS, .team = TEAM_RESIDENT_WARP},
    {.regime = REGIME_ROWS, .team = TEAM_RESIDENT_BLOCK, .capacity = 1},
    {.regime = REGIME_ROWS, .team = TEAM_SMALL_BLOCK, .guessing = GUESS_TOO_HIGH},
    {.regime = REGIME_ROWS, .team = TEAM_MEDIUM_BLOCK, .guessing = GUESS_TOO_LOW, .capacity = 1},
    {.regime = REGIME_ROWS, .team = TEAM_LARGE_BLOCK},
    {.regime = REGIME_SLICES, .slices = 3, .guessing = GUESS_TOO_HIGH},
    {.regime = REGIME_SLICES, .slices = 2, .guessing = GUESS_TOO_HIGH, .second_round = true},
    {.regime = REGIME_SLICES, .slices = 7, .guessing = GUESS_TOO_LOW, .capacity = 1},
    {.regime = REGIME_SLICES, .slices = 32, .survey = true},
    {.regime = REGIME_SLICES, .slices = 32, .survey = true, .guessing = GUESS_TOO_HIGH, .second_round = true},
    {.regime = REGIME_RAGGED, .slices = 5},
    {.regime = REGIME_RAGGED, .slices = 4, .guessing = GUESS_TOO_HIGH, .second_round = true},
    {.regime = REGIME_WIDE},
    {.regime = REGIME_WIDE, .guessing = GUESS_TOO_HIGH, .wave_rows = 300},
    {.regime = REGIME_WIDE, .guessing = GUESS_TOO_LOW, .capacity = 1, .wave_rows = 100},
};

static const int dtype_of_each_width[] = {GPUTOPK_FLOAT8_E5M2, GPUTOPK_BFLOAT16, GPUTOPK_FLOAT32,
                                          GPUTOPK_FLOAT64};

static void check_on_every_path(uint64_t seed, struct case_spec spec)
{
    struct test_case test;
    case_make_with_extras(&test, seed, &spec);
    for (size_t i = 0; i < COUNT(paths); i++) {
        check_cases(&test, 1, paths[i], NULL);
    }
    case_free(&test);
}

/* Small enough for compute-sanitizer's racecheck. */
static void check_each_kernel(int dtype)
{
    uint64_t seed = (uint64_t)dtype;
    int64_t tile = 32768 / (int64_t)gputopk_dtype_size((uint32_t)dtype);
    check_on_every_path(seed, (struct case_spec){dtype, 2, 2 * tile + 13, 70, PATTERN_SOME_NAN, 0});
    check_on_every_path(seed, (struct case_spec){dtype, 3, 101, 8, PATTERN_FEW_VALUES, 1});
    check_new_case(seed, (struct case_spec){dtype, 1, 8 * tile, 1, PATTERN_NORMAL, 0},
                   (struct plan_wishes){.regime = REGIME_SLICES, .slices = 32, .survey = true});
    check_new_case(seed, (struct case_spec){dtype, 1, 3000, 3000, PATTERN_SPECIALS, 0}, paths[0]);
    check_new_case(seed, (struct case_spec){dtype, 1, 9000, 9000, PATTERN_NORMAL, 0},
                   (struct plan_wishes){.regime = REGIME_WIDE});
    check_new_case(seed, (struct case_spec){dtype, 1, 3 * tile, 300, PATTERN_RISING, 0},
                   (struct plan_wishes){.regime = REGIME_SLICES, .slices = 3});
    check_new_case(seed, (struct case_spec){dtype, 5, 250, 7, PATTERN_ALL_EQUAL, 0}, paths[0]);
    for (uint32_t blocks = 1; blocks <= 4; blocks *= 4) { /* a plateau, and a pool that overflows */
        struct plan_wishes columns = {.regime = REGIME_COLUMNS, .slices = blocks};
        check_new_case(seed, (struct case_spec){dtype, 1, tile, 300, PATTERN_FEW_VALUES, 0}, columns);
        columns.capacity = 1;
        check_new_case(seed, (struct case_spec){dtype, 1, tile, 64, PATTERN_RISING, 0}, columns);
    }
}

Test(paths, each_kernel_of_1_byte)
{
    check_each_kernel(GPUTOPK_FLOAT8_E5M2);
}

Test(paths, each_kernel_of_2_bytes)
{
    check_each_kernel(GPUTOPK_BFLOAT16);
}

Test(paths, each_kernel_of_4_bytes)
{
    check_each_kernel(GPUTOPK_FLOAT32);
}

Test(paths, each_kernel_of_8_bytes)
{
    check_each_kernel(GPUTOPK_FLOAT64);
}

Test(paths, random_jobs)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        check_on_every_path(seed, case_spec_any());
    }
}

Test(paths, random_options_on_short_rows)
{
    struct rng rng = {5};
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct case_spec spec = {
            CASE_ANY, rng_between(&rng, 1, 40), 1 + rng_size(&rng, 1023), 1 + rng_size(&rng, 31), CASE_ANY,
            CASE_ANY};
        struct test_case test;
        case_make_with_extras(&test, seed, &spec);
        for (enum team_kind team = TEAM_QUARTER_WARP; team <= TEAM_WHOLE_WARP; team++) {
            check_cases(&test, 1, (struct plan_wishes){.regime = REGIME_SHORT, .team = team}, NULL);
        }
        case_free(&test);
    }
}

Test(paths, random_options_on_long_rows)
{
    struct rng rng = {1};
    for (uint64_t seed = 0; seed < 100; seed++) {
        int64_t n = rng_between(&rng, 10000, 150000);
        check_on_every_path(seed, (struct case_spec){CASE_ANY, 2, n, rng_size(&rng, 6000), CASE_ANY, 1});
    }
}

Test(paths, every_pattern_with_a_full_pool)
{
    for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) {
        for (size_t i = 0; i < COUNT(dtype_of_each_width); i++) {
            struct case_spec spec = {dtype_of_each_width[i], 1, 131071, i % 2 ? 2048 : 1500, pattern, 0};
            check_on_every_path((uint64_t)pattern * 4 + i, spec);
        }
    }
}

/* Each size of cluster and team, with a k for each way to find the bound: from the warps' maxima, from the
 * threads', and from all columns. Patterns with ties lead on to the plateau's tie, and a small pool to
 * streaming. */
Test(paths, columns_in_every_cluster)
{
    struct rng rng = {6};
    for (uint64_t seed = 0; seed < 20 * PATTERN_COUNT; seed++) {
        const int64_t most_k[] = {8, 128, 3000};
        struct case_spec spec = {CASE_ANY,
                                 2,
                                 rng_between(&rng, 3000, 90000),
                                 rng_between(&rng, 1, most_k[seed / PATTERN_COUNT % 3]),
                                 (int)(seed % PATTERN_COUNT),
                                 CASE_ANY};
        struct test_case test;
        case_make_with_extras(&test, seed, &spec);
        for (uint32_t blocks = 1; blocks <= MAX_CLUSTER_BLOCKS; blocks *= 2) {
            struct plan_wishes wishes = {
                .regime = REGIME_COLUMNS,
                .team = (enum team_kind)rng_between(&rng, TEAM_FEW_COLUMNS, TEAM_MOST_COLUMNS),
                .slices = blocks,
                .capacity = rng_one_in(&rng, 4)};
            check_cases(&test, 1, wishes, NULL);
        }
        case_free(&test);
    }
}

/* The k-th best is the worst number there is, and the rest are the NaNs whose ranks lie just beyond it. A
 * bound from a histogram then falls among those ranks, though not among the NaNs' keys. */
Test(paths, nans_next_to_the_worst_number_stay_out)
{
    enum { N = 200000, K = 4000 };
    for (size_t d = 0; d < COUNT(dtype_of_each_width); d++) {
        uint32_t dtype = (uint32_t)dtype_of_each_width[d];
        struct test_case test;
        case_make_with_extras(&test, d, &(struct case_spec){(int)dtype, 1, N, K, PATTERN_NORMAL, 0});
        test.job.smallest = true;
        uint64_t infinity = element_of(INFINITY, dtype);
        for (int64_t i = 0; i < N; i++) {
            if (i % 40 || i >= (K - 10) * 40) {
                element_store((void *)test.job.data, i, gputopk_dtype_size(dtype),
                              infinity + (i % 2000 != 1));
            }
        }
        for (size_t i = 0; i < COUNT(paths); i++) {
            check_cases(&test, 1, paths[i], NULL);
        }
        case_free(&test);
    }
}

Test(paths, any_k_as_planned)
{
    struct rng rng = {2};
    for (uint64_t seed = 0; seed < 60; seed++) {
        int64_t n = 1 + rng_size(&rng, 400000) + (seed % 2 ? 30000 : 0);
        int64_t ks[] = {n, n / 2, n / 20, rng_size(&rng, n)};
        struct case_spec spec = {CASE_ANY, 1 + rng_size(&rng, 200000 / n), n, ks[seed / 2 % 4], CASE_ANY,
                                 CASE_ANY};
        check_new_case(seed, spec, paths[0]);
    }
}

Test(paths, many_short_rows_as_planned)
{
    struct rng rng = {3};
    for (uint64_t seed = 0; seed < 40; seed++) {
        int64_t n = 1 + rng_size(&rng, 1100);
        check_new_case(seed, (struct case_spec){CASE_ANY, 1100, n, rng_size(&rng, n), CASE_ANY, CASE_ANY},
                       paths[0]);
    }
}

Test(paths, a_row_for_the_whole_device)
{
    struct case_spec spec = {GPUTOPK_FLOAT32, 1, 4500001, 1000, PATTERN_RISING, 0};
    struct test_case test;
    case_make_with_extras(&test, 1, &spec);
    check_cases(&test, 1, paths[0], NULL);
    check_cases(&test, 1, (struct plan_wishes){.guessing = GUESS_TOO_HIGH}, NULL);
    check_cases(&test, 1, (struct plan_wishes){.regime = REGIME_WIDE}, NULL);
    case_free(&test);
}

Test(paths, jobs_of_all_kinds_in_one_call)
{
    enum { JOBS = 60 };
    static struct test_case tests[JOBS];
    for (uint64_t round = 0; round < 4; round++) {
        for (uint64_t i = 0; i < JOBS; i++) {
            struct case_spec spec = case_spec_any();
            spec.dtype = round % 2 ? GPUTOPK_FLOAT32 : CASE_ANY;
            case_make_with_extras(&tests[i], 1000 + round * JOBS + i, &spec);
        }
        for (size_t i = round; i < COUNT(paths); i += 4) {
            check_cases(tests, JOBS, paths[i], NULL);
        }
        for (size_t i = 0; i < JOBS; i++) {
            case_free(&tests[i]);
        }
    }
}

/* Planned as for a T4, which has no clusters. A build for compute_75 also puts the older instructions to this
 * test. */
Test(paths, a_gpu_with_little_shared_memory)
{
    const struct gpu_traits turing = {.multiprocessors = 40, .shared_bytes = 65536};
    struct rng rng = {4};
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct case_spec spec = {CASE_ANY, 2,       rng_between(&rng, 1, 60000), rng_between(&rng, 1, 5000),
                                 CASE_ANY, CASE_ANY};
        struct test_case test;
        case_make_with_extras(&test, seed, &spec);
        check_cases(&test, 1, paths[0], &turing);
        case_free(&test);
    }
}

/* No GPU has clusters of 32, so each launch is refused, as a smaller one is on a stream with few
 * multiprocessors. */
Test(paths, a_cluster_that_is_refused_gives_way_to_a_block_for_each_row)
{
    const struct gpu_traits boastful = {.multiprocessors = 132, .shared_bytes = 65536, .cluster_blocks = 32};
    struct rng rng = {9};
    for (uint64_t seed = 0; seed < 40; seed += 2) {
        struct case_spec spec = {
            CASE_ANY, 2, rng_between(&rng, 20000, 60000), rng_between(&rng, 1, 600), CASE_ANY, CASE_ANY};
        struct test_case tests[2];
        case_make_with_extras(&tests[0], seed, &spec);
        case_make_with_extras(&tests[1], seed + 1, &spec);
        check_cases(tests, 2, (struct plan_wishes){.regime = REGIME_COLUMNS, .slices = 32}, &boastful);
        case_free(&tests[0]);
        case_free(&tests[1]);
    }
}
