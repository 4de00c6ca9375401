/* Answers that are known apart from the oracle: worked by hand, from a real model, and by merging shards. */
#include "tests/e2e/scenario.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void scenario_worked_examples(struct target *target)
{
    static const char *const cases[][3] = {
        {"data: [10, 8, 8, 8, 6], k: 3", "indices", "[0, 1, 2]"},
        {"data: [10, 8, 8, 8, 6], k: 3, tie_break: prefer_larger_index", "indices", "[0, 2, 3]"},
        {"data: [5, 5, 7], k: 2, tie_break: prefer_larger_index, output_ordering: ranked", "indices",
         "[2, 1]"},
        {"data: [[2, 9, 4], [3, 1, 2]], k: 2, output_ordering: by_index", "indices", "[[1, 2], [0, 2]]"},
        {"data: [0.0, -0.0, inf, -nan, 0.0], k: 4", "values", "[-nan, inf, 0, -0]"},
        {"data: [3, nan, 1], k: 3, smallest: true, nan: omit", "indices", "[2, 0]"},
        {"data: [18446744073709551614, 18446744073709551615], k: 1", "values", "[18446744073709551615]"},
        {"data: [9007199254740992, 9007199254740993], k: 2, threshold: 9007199254740993", "indices", "[1]"},
        {"data: <3333333f9a99193f>, dtype: f32, k: 2, threshold: 0.7", "counts", "<0100000000000000>"},
        {"data: [4, -9223372036854775808, -5], k: 2, magnitude: true", "values",
         "[-9223372036854775808, -5]"},
        {"data: [[4, 6], [], [1, 3, 2]], k: [5, 1, 2]", "indices", "[[1, 0], [], [1, 2]]"},
        {"data: [9, 1, 2, 8], k: 3, starts: [1], lengths: [2]", "indices", "[2, 1]"},
        {"data: [4, 3, 2, 1], k: 4, mask: <0c000000>", "indices", "[2, 3]"},
        {"data: [9, 8, 7], k: 2, ids: [-1, 40, 50]", "ids", "[40, 50]"},
        {"data: [nan, 1e9, 1.9, -1.9, -inf], k: 5, value_dtype: i8", "values", "[0, 127, 1, -1, -128]"},
        {"data: <050007>, dtype: u8, offsets: [0, 1, 3], k: 2", "values", "<05000700>"},
        {"data: <0102030405060708>, dtype: u8, shape: [2, 2, 2], k: 1", "shape", "[2, 2, 1]"},
        {"data: <>, dtype: f16, shape: [0, 7], k: 9", "shape", "[0, 7]"},
    };
    struct peer peer;
    target_connect(target, &peer);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        cr_assert(target_topk(target, &peer, &(struct params){0}, cases[i][0]), "%s: %s", cases[i][0],
                  peer.error);
        char *got = object_format(object_find(peer.result, cases[i][1]));
        cr_expect_str_eq(got, cases[i][2], "%s gave %s", cases[i][0], got);
        free(got);
    }
    peer_close(&peer);
}

#define LOGITS_PATH "client/examples/data/logits.npy"
enum { PROMPTS = 3, VOCABULARY = 50257, LOGITS = PROMPTS * VOCABULARY, TOP = 50 };

struct top {
    int64_t indices[PROMPTS][TOP];
    float values[PROMPTS][TOP];
};

static void read_logits(float logits[LOGITS])
{
    FILE *file = fopen(LOGITS_PATH, "rbe");
    cr_assert_not_null(file, "cannot open " LOGITS_PATH);
    cr_assert_eq(fseek(file, -(long)(LOGITS * sizeof *logits), SEEK_END), 0);
    cr_assert_eq(fread(logits, sizeof *logits, LOGITS, file), LOGITS);
    fclose(file);
}

/* By taking the first greatest of what is left, again and again. */
static void find_top(const float logits[LOGITS], struct top *top)
{
    for (int row = 0; row < PROMPTS; row++) {
        const float *values = logits + row * VOCABULARY;
        bool is_taken[VOCABULARY] = {false};
        for (int place = 0; place < TOP; place++) {
            int best = -1;
            for (int i = 0; i < VOCABULARY; i++) {
                best = !is_taken[i] && (best < 0 || values[i] > values[best]) ? i : best;
            }
            is_taken[best] = true;
            top->indices[row][place] = best;
            top->values[row][place] = values[best];
        }
    }
}

static void expect_top(const struct target *target, struct peer *peer, const float logits[LOGITS],
                       const struct top *expected)
{
    struct params params = {0};
    params_bytes(&params, "data", logits, LOGITS * sizeof *logits);
    cr_assert(target_topk(target, peer, &params, "dtype: float32, shape: [3, 50257], k: 50"), "%s",
              peer->error);
    struct top got;
    result_copy(peer, "indices", got.indices, sizeof got.indices);
    result_copy(peer, "values", got.values, sizeof got.values);
    cr_assert_arr_eq(&got, expected, sizeof got, "the %s backend differs", target->backend);
}

/* The token that takes fifth place for the first prompt, once its logits are rounded to bfloat16. */
static int64_t fifth_token(const struct target *target, struct peer *peer, const float *logits,
                           const char *tie_break)
{
    static uint16_t halves[VOCABULARY];
    for (int i = 0; i < VOCABULARY; i++) {
        uint32_t bits;
        memcpy(&bits, &logits[i], sizeof bits);
        halves[i] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
    struct params params = {0};
    params_bytes(&params, "data", halves, sizeof halves);
    params_text(&params, "tie_break", tie_break);
    cr_assert(target_topk(target, peer, &params, "dtype: bfloat16, k: 5"), "%s", peer->error);
    int64_t indices[5];
    result_copy(peer, "indices", indices, sizeof indices);
    return indices[4];
}

void scenario_logits_sample(struct target *target)
{
    static float logits[LOGITS];
    struct top expected;
    read_logits(logits);
    find_top(logits, &expected);

    struct peer peer;
    target_connect(target, &peer);
    expect_top(target, &peer, logits, &expected);
    expect_top(&(struct target){.backend = "cpu"}, &peer, logits, &expected);
    cr_assert_eq(fifth_token(target, &peer, logits, "prefer_smaller_index"), 16852); /* " Juan" */
    cr_assert_eq(fifth_token(target, &peer, logits, "prefer_larger_index"), 31918);  /* " Rafael" */
    peer_close(&peer);
}

enum { SHARDS = 5, SCORES = 5000, SHARD_K = 64 };

struct winners {
    float scores[SHARD_K];
    int64_t ids[SHARD_K];
};

static void select_scores(const struct target *target, struct peer *peer, const float *scores,
                          const int64_t *ids, size_t count, const char *options, struct winners *winners)
{
    struct params params = {0};
    params_bytes(&params, "data", scores, count * sizeof *scores);
    params_bytes(&params, "ids", ids, count * sizeof *ids);
    params_text(&params, "dtype", "float32");
    params_int(&params, "k", SHARD_K);
    cr_assert(target_topk(target, peer, &params, options), "%s", peer->error);
    result_copy(peer, "values", winners->scores, sizeof winners->scores);
    result_copy(peer, "ids", winners->ids, sizeof winners->ids);
}

static void expect_exact_merge(const struct target *target, struct peer *peer, const float *scores,
                               const int64_t *ids, const char *options)
{
    static const size_t edges[SHARDS + 1] = {0, 1000, 1100, 1164, 3001, SCORES};
    float joined_scores[SHARDS * SHARD_K];
    int64_t joined_ids[SHARDS * SHARD_K];
    for (size_t shard = 0; shard < SHARDS; shard++) {
        struct winners part;
        select_scores(target, peer, scores + edges[shard], ids + edges[shard],
                      edges[shard + 1] - edges[shard], options, &part);
        memcpy(joined_scores + shard * SHARD_K, part.scores, sizeof part.scores);
        memcpy(joined_ids + shard * SHARD_K, part.ids, sizeof part.ids);
    }
    cr_assert_eq(joined_ids[3 * SHARD_K - 1], -1, "the shortest shard is meant to be padded");

    struct winners merged;
    struct winners whole;
    select_scores(target, peer, joined_scores, joined_ids, SHARDS * SHARD_K, options, &merged);
    select_scores(target, peer, scores, ids, SCORES, options, &whole);
    cr_assert_arr_eq(&merged, &whole, sizeof whole, "%s", options);
}

/* The scores are negative, so the zeros that pad a shard would beat them all, and they tie across shards. */
void scenario_merging_shards(struct target *target)
{
    static float scores[SCORES];
    static int64_t ids[SCORES];
    struct rng rng = {1};
    for (int i = 0; i < SCORES; i++) {
        scores[i] = (float)rng_between(&rng, -100, -1);
        ids[i] = i % 7 ? 1000000 - i : -1;
    }
    struct peer peer;
    target_connect(target, &peer);
    expect_exact_merge(target, &peer, scores, ids, "");
    expect_exact_merge(target, &peer, scores, ids, "tie_break: prefer_larger_index");
    expect_exact_merge(target, &peer, scores, ids,
                       "tie_break: prefer_larger_index, output_ordering: by_index");
    expect_exact_merge(target, &peer, scores, ids, "smallest: true, threshold: -100");
    peer_close(&peer);
}
