/* The winners of shards, joined in shard order, merge by one more top-k into the answer for the whole. */
#include "tests/kernels/cpu/harness.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>

enum { N = 3000, K = 40, SHARDS = 5 };

/* Some shards are shorter than k, or empty, so their results are padded with zeros that would win. */
static const int64_t edges[SHARDS + 1] = {0, 7, 7, 1500, 1520, N};

static void check_merge(gputopk_job whole)
{
    float expected_values[K];
    int64_t expected_ids[K];
    whole.values = expected_values;
    whole.winner_ids = expected_ids;
    oracle_select(&whole);

    float shard_values[SHARDS][K];
    int64_t shard_ids[SHARDS][K];
    gputopk_job shards = whole;
    shards.rows = SHARDS;
    shards.offsets.data = edges;
    shards.packed_size = N;
    shards.values = shard_values;
    shards.winner_ids = &shard_ids[0][0];
    harness_run(&shards);
    cr_assert_eq(shard_ids[0][K - 1], -1);

    float values[K];
    int64_t ids[K];
    gputopk_job merge = whole;
    merge.data = shard_values;
    merge.ids = &shard_ids[0][0];
    merge.n = SHARDS * K;
    merge.values = values;
    merge.winner_ids = ids;
    harness_run(&merge);
    cr_expect_arr_eq(ids, expected_ids, sizeof ids);
    cr_expect_arr_eq(values, expected_values, sizeof values);
}

Test(cpu_merge, negative_scores_with_ties_and_padded_shards)
{
    static float scores[N];
    static int64_t ids[N];
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct rng rng = {seed};
        for (int64_t i = 0; i < N; i++) {
            scores[i] = (float)-rng_between(&rng, 1, 200);
            ids[i] = 1000000 - i;
        }
        gputopk_job job = {.data = scores, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = N, .k = K, .ids = ids};
        job.tie_break = seed % 2 ? GPUTOPK_PREFER_LARGER_INDEX : GPUTOPK_PREFER_SMALLER_INDEX;
        job.ordering = seed / 2 % 2 ? GPUTOPK_BY_INDEX : GPUTOPK_STABLE_SORTED;
        check_merge(job);
    }
}
