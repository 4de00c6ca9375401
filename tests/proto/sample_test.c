/* The rules of sample, and the job that a request becomes. */
#include "proto/sample.h"
#include "tests/proto/receipt.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define ROWS "data: [[1, 2, 3], [4, 5, 6]], "

static struct receipt receipt;
static struct sample sample;

static void release(void)
{
    receipt_free(&receipt);
    receipt = (struct receipt){0};
}

TestSuite(sample, .fini = release);

static gputopk_status decode_received(uint64_t max_reply_bytes)
{
    size_t size = sample_workspace_size(&receipt.message);
    receipt.workspace = malloc(size);
    gputopk_status status =
        sample_decode(&receipt.message, receipt.workspace, max_reply_bytes, &sample, &receipt.failure);
    cr_assert_leq(sample.base.workspace_used, size);
    return status;
}

static void expect(gputopk_status expected, const char *params, const char *text)
{
    release();
    receipt_of_text(&receipt, "sample", params);
    gputopk_status status = decode_received(PROTO_DEFAULT_MAX_MESSAGE_BYTES);
    cr_assert(status == expected && strncmp(receipt.failure.text, text, strlen(text)) == 0,
              "%s\n  gave %s: %s", params, gputopk_status_name(status), receipt.failure.text);
}

static void invalid(const char *params, const char *text)
{
    expect(GPUTOPK_INVALID_ARGUMENT, params, text);
}

static void valid(const char *params)
{
    expect(GPUTOPK_OK, params, "");
}

Test(sample, refuses_what_is_no_logits)
{
    invalid("", "data: is required");
    invalid(ROWS "top_k: 1", "\"top_k\": unknown field; sample takes data, dtype, shape, k, temperature,");
    invalid("data: <0000>",
            "dtype: is required unless data is a list, and must be float16, bfloat16, float32 or");
    invalid("data: <0000>, dtype: i16", "dtype: must be float16, bfloat16, float32 or float64, got \"i16\"");
    invalid(ROWS "mask_rows: [0, 0]", "mask_rows: needs mask");
    invalid("data: [[1], []], mask: <01000000>", "mask: cannot go with offsets, or with rows of differing");
    valid("data: {region: 1, size: 33554432}, dtype: f16");
    expect(GPUTOPK_TOO_LARGE, "data: {region: 1, size: 33554434}, dtype: f16",
           "data: a row may have at most 2^24 elements for sample, got 16777217");
    expect(GPUTOPK_TOO_LARGE, "data: {region: 1, size: 200000000}, dtype: f16, shape: [100000000, 1]",
           "reply: must be at most 1GiB");
}

Test(sample, refuses_settings_out_of_range)
{
    invalid(ROWS "temperature: -1", "temperature: must be a finite float32, 0 or more, got -1");
    invalid(ROWS "temperature: 1e39", "temperature: must be a finite float32, 0 or more, got 1e+39");
    invalid(ROWS "temperature: [1, nan]",
            "temperature: must be a finite float32, 0 or more, got nan for row 1");
    invalid(ROWS "temperature: <0000803f0000807f>",
            "temperature: must be a finite float32, 0 or more, got inf for row 1");
    invalid(ROWS "temperature: true", "temperature: must be a finite float32, 0 or more, got true");
    invalid(ROWS "k: -2", "k: must be an integer, 1 or more, or 0 or -1 for no limit, got -2");
    invalid(ROWS "k: [1, 1.5]", "k: must be an integer");
    invalid(ROWS "k: <0100000000000000feffffffffffffff>", "k: must be an integer");
    invalid(ROWS "top_p: 1.001", "top_p: must be from 0 to 1, got 1.001");
    invalid(ROWS "min_p: [[0], 0]", "min_p: must be from 0 to 1, got a list of 1 for row 0");
    invalid(ROWS "seed: -1", "seed: must be an integer from 0 to 2^64 - 1, got -1");
    invalid(ROWS "seed: 1, step: 0.5", "step: must be an integer from 0 to 2^64 - 1, got 0.5");
    invalid(ROWS "uniform: 1", "uniform: must be 0 or more, and below 1, got 1");
    valid(ROWS "uniform: 0.9999999999999999, top_p: 1.00000001, temperature: -0.0, k: 18446744073709551615");
    valid(ROWS "k: <0100000000000000ffffffffffffffff>, seed: <ffffffffffffffff0000000000000080>");
}

Test(sample, refuses_settings_that_do_not_fit_together)
{
    invalid(ROWS "top_p: [1]", "top_p: must have one entry for each row, 2 in all, got 1");
    invalid(ROWS "top_p: <0000803f>", "top_p: must have one float32 for each row, 8 bytes in all, got 4");
    invalid(ROWS "step: 0", "step: needs seed");
    invalid(ROWS "seed: 0, uniform: 0", "uniform: takes the place of seed and step");
    invalid(ROWS "step: 0, uniform: 0", "uniform: takes the place of seed and step");
}

Test(sample, plain_numbers_are_rounded_to_the_type_of_their_bytes)
{
    valid(ROWS "temperature: 0.1, top_p: [0.3, 1], k: [-1, 7], seed: [18446744073709551615, 2.0]");
    const gputopk_sample_job *job = &sample.job;
    cr_assert(job->dtype == GPUTOPK_FLOAT64 && ((const double *)job->data)[5] == 6);
    cr_assert(!job->temperature.data && job->temperature.value.as.f64 == 0.1F);
    cr_assert_arr_eq(job->top_p.data, ((const float[]){0.3F, 1}), 2 * sizeof(float));
    cr_assert_arr_eq(job->k.data, ((const int64_t[]){0, 7}), 2 * sizeof(int64_t));
    cr_assert_arr_eq(job->seed.data, ((const uint64_t[]){UINT64_MAX, 2}), 2 * sizeof(uint64_t));
    cr_assert_not(sample.needs_seed);
}

Test(sample, without_a_seed_each_row_has_a_step_of_its_own)
{
    valid(ROWS "seed: 0");
    cr_assert_not(sample.needs_seed);
    valid(ROWS "seed: nil");
    cr_assert(sample.needs_seed);
    receipt.result = malloc(sample.base.result_size);
    sample_place_result(&sample, receipt.result);
    cr_assert_arr_eq(sample.job.step.data, ((const uint64_t[]){0, 1}), 2 * sizeof(uint64_t));
}

Test(sample, large_arrays_stay_where_they_were_received)
{
    static const char *const names[] = {"temperature", "top_p", "min_p", "k", "seed", "step", "mask_rows"};
    static const int64_t zeros[FRAME_LARGE_PAYLOAD_BYTES];
    struct params params = {0};
    params_parse(&params, "dtype: f64, shape: [16384, 1]");
    params_bytes(&params, "data", zeros, sizeof zeros);
    params_bytes(&params, "mask", zeros, sizeof zeros / 2);
    receipt_of(&receipt, "sample", &params, (struct arrival){0});
    cr_assert_not(sample_is_slow_to_decode(&receipt.message));
    release();

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        params_bytes(&params, names[i], zeros, i < 3 ? sizeof zeros / 2 : sizeof zeros);
    }
    receipt_of(&receipt, "sample", &params, (struct arrival){0});
    cr_assert(sample_is_slow_to_decode(&receipt.message), "each setting has to be checked");
    cr_assert_eq(decode_received(1 << 20), GPUTOPK_OK, "%s", receipt.failure.text);
    cr_assert_eq(sample.base.workspace_used, 0);
    params_free(&params);
}
