/* Sampling, and the options of topk that serve it, against a real daemon. */
#include "tests/client/check.h"
#include "tests/e2e/daemon.h"

#include <gputopk/sample.h>

#include <math.h>
#include <string.h>

#define REAL(value) ((gputopk_number){GPUTOPK_FLOAT64, {.f64 = (value)}})
#define WHOLE(value) ((gputopk_number){GPUTOPK_UINT64, {.u64 = (value)}})

enum { ROWS = 2, N = 4 };

/* The logs of 1, 2, 4, 1 and of 4, 2, 1, 1. */
#define LN2 0.69314718F
static const float logits[ROWS][N] = {{0, LN2, 2 * LN2, 0}, {2 * LN2, LN2, 0, 0}};

static struct daemon server;
static gputopk_client *client;

static void start(void)
{
    cr_assert(daemon_start(&server, NULL));
    client = connect_to(server.unix_address, (gputopk_config){0});
}

static void finish(void)
{
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}

TestSuite(sample, .init = start, .fini = finish);

Test(sample, each_setting_reaches_the_daemon_as_one_number_or_one_for_each_row)
{
    const gputopk_number low = REAL(0.01);
    const struct {
        gputopk_sample_options options;
        int64_t indices[ROWS];
        int64_t counts[ROWS];
    } cases[] = {
        {{.uniform = REAL(0)}, {0, 0}, {4, 4}},
        {{.uniforms = (const double[]){0.2, 0.99}}, {1, 3}, {4, 4}},
        {{.temperature = REAL(0)}, {2, 0}, {1, 1}},
        {{.temperatures = (const float[]){1, 0}, .uniform = REAL(0.99)}, {3, 0}, {4, 1}},
        {{.k = 2, .uniform = low}, {1, 0}, {2, 2}},
        {{.k = 3, .tie_break = GPUTOPK_PREFER_LARGER_INDEX, .uniform = REAL(0.99)}, {3, 3}, {3, 3}},
        {{.ks = (const int64_t[]){1, -1}, .uniform = low}, {2, 0}, {1, 4}},
        {{.top_p = REAL(0)}, {2, 0}, {1, 1}},
        {{.top_ps = (const float[]){0.6F, 1}, .uniform = low}, {1, 0}, {2, 4}},
        {{.min_p = 0.4, .uniform = low}, {1, 0}, {2, 2}},
        {{.min_ps = (const float[]){0.9F, 0}, .uniform = low}, {2, 0}, {1, 4}},
        {{.mask = (const uint32_t[]){8}}, {3, 3}, {1, 1}},
        {{.mask = (const uint32_t[]){2, 0}, .mask_per_row = 1}, {1, -1}, {1, 0}},
        {{.mask = (const uint32_t[]){1, 8}, .mask_rows = (const int64_t[]){1, -1}, .uniform = low},
         {3, 0},
         {1, 4}},
        {{.mask = (const uint32_t[]){1}, .mask_rows = (const int64_t[]){-1, -1}, .uniform = low},
         {0, 0},
         {4, 4}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        gputopk_result *draws;
        CHECK_OK(gputopk_sample(client, logits, GPUTOPK_FLOAT32, ROWS, N, &cases[i].options, &draws));
        cr_assert_arr_eq(draws->indices, cases[i].indices, sizeof cases[i].indices, "case %zu", i);
        cr_assert_arr_eq(draws->counts, cases[i].counts, sizeof cases[i].counts, "case %zu", i);
        cr_assert(draws->rows == ROWS && draws->k == 1 && !draws->logsumexp);
        gputopk_result_free(draws);
    }
}

Test(sample, a_seed_draws_the_same_in_a_batch_and_alone_in_a_pipeline)
{
    enum { DRAWS = 64 };
    void *shared;
    CHECK_OK(gputopk_buffer_alloc(client, DRAWS * sizeof logits[0], &shared));
    uint64_t seeds[DRAWS];
    uint64_t steps[DRAWS];
    for (uint64_t i = 0; i < DRAWS; i++) {
        memcpy((float *)shared + i * N, logits[0], sizeof logits[0]);
        const gputopk_sample_options alone = {.seed = WHOLE(seeds[i] = 0 - i % 2), .step = steps[i] = i / 2};
        CHECK_OK(gputopk_submit_sample(client, logits, GPUTOPK_FLOAT32, 1, N, &alone, i));
    }
    gputopk_result *batch;
    const gputopk_sample_options options = {
        .seeds = seeds, .steps = steps, .index_dtype = GPUTOPK_INT32, .logsumexp = 1};
    CHECK_OK(gputopk_sample(client, shared, GPUTOPK_FLOAT32, DRAWS, N, &options, &batch));
    cr_assert(batch->transport == GPUTOPK_TRANSPORT_SHARED);

    unsigned drawn = 0;
    while (gputopk_pending(client) > 0) {
        uint64_t row;
        gputopk_result *draw;
        CHECK_OK(gputopk_collect(client, &row, &draw));
        int32_t index = ((const int32_t *)batch->indices)[row];
        cr_assert(*(const int64_t *)draw->indices == index &&
                  *(const float *)draw->values == logits[0][index]);
        cr_assert_float_eq(batch->logsumexp[row], logf(8), 1e-5);
        cr_assert_float_eq(draw->logprobs[0], logits[0][index] - logf(8), 1e-5);
        drawn |= 1U << index;
        gputopk_result_free(draw);
    }
    cr_assert(drawn == 0xf);
    gputopk_result_free(batch);
}

Test(sample, bad_settings_are_named)
{
    const struct {
        gputopk_sample_options options;
        const char *text;
    } cases[] = {
        {{.temperature = {.as.f64 = 0.5}}, "temperature: its dtype must be"},
        {{.temperature = REAL(-1)}, "temperature"},
        {{.k = -2}, "k"},
        {{.step = 1}, "step"},
        {{.row_stride = 1}, "row_stride: must be n (4) or more"},
        {{.mask_rows = (const int64_t[]){0, 0}}, "mask"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        CHECK_FAILS(gputopk_sample(client, logits, GPUTOPK_FLOAT32, ROWS, N, &cases[i].options, NULL),
                    GPUTOPK_INVALID_ARGUMENT, cases[i].text);
    }
    CHECK_FAILS(gputopk_sample(client, NULL, GPUTOPK_FLOAT32, ROWS, N, NULL, NULL), GPUTOPK_INVALID_ARGUMENT,
                "logits: must not be NULL");
}

Test(sample, topk_shares_masks_pads_with_the_worst_and_sums_each_row)
{
    const gputopk_options options = {.mask = (const uint32_t[]){0, 2},
                                     .mask_rows = (const int64_t[]){1, -1},
                                     .pad = GPUTOPK_PAD_WORST,
                                     .logsumexp = 1};
    gputopk_result *top;
    CHECK_OK(gputopk_topk(client, logits, GPUTOPK_FLOAT32, ROWS, N, 2, &options, &top));
    cr_assert_arr_eq(top->indices, ((int64_t[]){1, -1, 0, 1}), sizeof(int64_t[4]));
    cr_assert_arr_eq(top->values, ((float[]){LN2, -INFINITY, 2 * LN2, LN2}), sizeof(float[4]));
    cr_assert_float_eq(top->logsumexp[0], LN2, 1e-5);
    cr_assert_float_eq(top->logsumexp[1], logf(8), 1e-5);
    cr_assert_null(top->logprobs);
    gputopk_result_free(top);
}

Test(sample, topk_packs_rows_end_to_end)
{
    gputopk_options options = {.offsets = (const int64_t[]){0, 1, 1, 8}, .packed = 1};
    gputopk_result *top;
    CHECK_OK(gputopk_topk(client, logits, GPUTOPK_FLOAT32, 3, 0, 3, &options, &top));
    cr_assert_arr_eq(top->counts, ((int64_t[]){1, 0, 3}), sizeof(int64_t[3]));
    cr_assert_arr_eq(top->indices, ((int64_t[]){0, 1, 3, 0}), sizeof(int64_t[4]));
    gputopk_result_free(top);

    options.indices = (int64_t[9]){0};
    CHECK_FAILS(gputopk_topk(client, logits, GPUTOPK_FLOAT32, 3, 0, 3, &options, NULL),
                GPUTOPK_INVALID_ARGUMENT, "indices: must be NULL with packed");
}
