/* Valid requests, through every step of proto, with the CPU kernels in place of a backend. */
#include "tests/e2e/trial.h"
#include "tests/proto/receipt.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#define REGION 3
#define REGION_SIZE (1 << 20)

static _Alignas(PROTO_ALIGNMENT) unsigned char region[REGION_SIZE];

static void bind_to_region(struct receipt *receipt)
{
    struct region_view regions[ROWS_SLOTS];
    for (int slot = 0; slot < ROWS_SLOTS; slot++) {
        regions[slot] = (struct region_view){region, sizeof region, TOPK_HOST, REGION};
    }
    cr_assert_eq(topk_bind(&receipt->topk, regions, &receipt->failure), GPUTOPK_OK, "%s",
                 receipt->failure.text);
}

/* Checks the reply, or the row that holds a NaN, as the engine would report it. */
static void run_and_check(struct receipt *receipt, struct trial *trial)
{
    int64_t nan_row = -1;
    gputopk_job job;
    do {
        job = receipt->topk.job;
        job.nan_row = &nan_row;
        cr_assert_eq(gputopk_select_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK, "%s", gputopk_kernels_error());
    } while (nan_row < 0 && topk_next_job(&receipt->topk));

    char error[64] = "";
    msgpack_object result = {.type = MSGPACK_OBJECT_NIL};
    msgpack_unpacked unpacked = {0};
    if (job.nan == GPUTOPK_NAN_RAISE && nan_row >= 0) {
        snprintf(error, sizeof error, "invalid_argument: data: row %lld", (long long)nan_row);
    } else {
        struct reply reply;
        cr_assert_eq(topk_reply(&receipt->topk, GPUTOPK_BACKEND_CPU, &reply, &receipt->failure), GPUTOPK_OK);
        result = reply_unpack(&reply, &unpacked).via.array.ptr[3];
    }
    const char *fault = trial_check(trial, error, result);
    cr_assert_null(fault, "%s", fault);
    msgpack_unpacked_destroy(&unpacked);
}

static void serve(struct trial *trial, struct arrival arrival)
{
    struct receipt receipt;
    receipt_of(&receipt, "topk", &trial->params, arrival);
    cr_assert_eq(receipt_decode(&receipt, arrival), GPUTOPK_OK, "%s", receipt.failure.text);
    bind_to_region(&receipt);
    receipt.result = malloc(receipt.topk.base.result_size);
    topk_place_result(&receipt.topk, receipt.result);
    run_and_check(&receipt, trial);
    receipt_free(&receipt);
}

static void make_trial(struct trial *trial, uint64_t seed, int64_t elements)
{
    struct shelf shelf = {REGION, region, 0, sizeof region};
    trial_make(trial, seed, trial_spec_within(seed, elements), seed % 4 ? TRIAL_BYTES : TRIAL_PLAIN, "cpu",
               seed % 5 < 2 ? &shelf : NULL);
}

Test(topk, seeded_requests_mean_what_they_say)
{
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct trial trial;
        make_trial(&trial, seed, 20000);
        serve(&trial,
              (struct arrival){.fragment = seed % 3 ? 0 : 1000 + seed, .keeps_payloads = seed % 7 == 0});
        trial_free(&trial);
    }
}

Test(topk, every_split_gives_the_same_answer)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct trial trial;
        make_trial(&trial, seed, 20);
        serve(&trial, (struct arrival){.fragment = 1});
        for (size_t first = 1; first < trial.params.fields.size + 16; first++) {
            serve(&trial, (struct arrival){.first_fragment = first});
        }
        trial_free(&trial);
    }
}

static struct receipt decode_text(const char *params)
{
    struct receipt receipt;
    receipt_of_text(&receipt, "topk", params);
    cr_assert_eq(receipt_decode(&receipt, (struct arrival){0}), GPUTOPK_OK, "%s", receipt.failure.text);
    return receipt;
}

Test(topk, plain_numbers_take_the_dtype_that_holds_them)
{
    static const struct {
        const char *params;
        gputopk_dtype dtype;
    } cases[] = {
        {"k: 1, data: []", GPUTOPK_INT64},
        {"k: 1, data: [-1, 9223372036854775807]", GPUTOPK_INT64},
        {"k: 1, data: [[0], [9223372036854775808]]", GPUTOPK_UINT64},
        {"k: 1, data: [-1, 9223372036854775808]", GPUTOPK_FLOAT64},
        {"k: 1, data: [1, 2.0]", GPUTOPK_FLOAT64},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct receipt receipt = decode_text(cases[i].params);
        cr_assert_eq(receipt.topk.job.dtype, cases[i].dtype, "%s", cases[i].params);
        receipt_free(&receipt);
    }
}

Test(topk, a_request_by_reference_needs_no_workspace)
{
    struct receipt receipt =
        decode_text("data: {region: 2, offset: 64, size: 16384}, dtype: f32, shape: [1, 4096], "
                    "k: 10, backend: GPU, timeout_ms: 18446744073709551615");
    const struct topk *topk = &receipt.topk;
    cr_assert_eq(topk->base.workspace_used, 0);
    cr_assert_leq(topk_workspace_size(&receipt.message), 512);
    cr_assert(topk->base.has_references && topk->base.references[SLOT_DATA].region == 2);
    cr_assert_eq(topk->base.backend, GPUTOPK_BACKEND_GPU);
    cr_assert_eq(receipt.message.summary.timeout_ms, UINT64_C(1) << 40);
    cr_assert_eq(topk->base.data_bytes, 16384);
    receipt_free(&receipt);
}

Test(topk, large_arrays_stay_where_they_were_received)
{
    static const int64_t zeros[FRAME_LARGE_PAYLOAD_BYTES];
    struct params params = {0};
    params_bytes(&params, "data", zeros, sizeof zeros);
    params_parse(&params, "dtype: i64, shape: [16384, 1], k: 1");
    params_bytes(&params, "ids", zeros, sizeof zeros);

    struct receipt receipt;
    receipt_of(&receipt, "topk", &params, (struct arrival){0});
    cr_assert_not(topk_is_slow_to_decode(&receipt.message));
    cr_assert_eq(receipt_decode(&receipt, (struct arrival){0}), GPUTOPK_OK);
    cr_assert_eq(receipt.topk.job.data, receipt.message.payloads[0]);
    cr_assert_eq(receipt.topk.job.ids, receipt.message.payloads[1]);
    receipt_free(&receipt);

    params_bytes(&params, "starts", zeros, sizeof zeros);
    receipt_of(&receipt, "topk", &params, (struct arrival){0});
    cr_assert(topk_is_slow_to_decode(&receipt.message), "each start has to be checked");
    receipt_free(&receipt);
    params_free(&params);
}

static gputopk_status decode_zeros(size_t count, int64_t k, uint64_t max_bytes)
{
    struct params params = {0};
    params_int(&params, "k", k);
    msgpack_pack_array(params_field(&params, "data"), count);
    void *zeros = oracle_allocate((int64_t)count, 1);
    msgpack_sbuffer_write(&params.fields, zeros, count);
    free(zeros);

    struct receipt receipt;
    receipt_of(&receipt, "topk", &params, (struct arrival){0});
    cr_assert(topk_is_slow_to_decode(&receipt.message));
    gputopk_status status = receipt_decode(&receipt, (struct arrival){.max_bytes = max_bytes});
    receipt_free(&receipt);
    params_free(&params);
    return status;
}

Test(topk, a_plain_reply_is_limited_beforehand)
{
    const int64_t half =
        PROTO_MAX_PLAIN_NUMBERS / 2; /* an index and a value for each winner, and one count */
    cr_assert_eq(decode_zeros(half, half - 1, 0), GPUTOPK_OK);
    cr_assert_eq(decode_zeros(half, half, 0), GPUTOPK_TOO_LARGE);
    cr_assert_eq(decode_zeros(5000, 100, 8192), GPUTOPK_OK);
    cr_assert_eq(decode_zeros(5000, 5000, 8192), GPUTOPK_TOO_LARGE);
}

Test(topk, a_packed_reply_is_limited_by_its_winners)
{
    for (int packed = 0; packed < 2; packed++) {
        struct params params = {0};
        params_parse(&params,
                     "data: {region: 1, size: 1003}, dtype: u8, offsets: [0, 1, 1001, 1002, 1003], k: 5000");
        params_parse(&params, packed ? "packed: true" : "packed: false");
        struct receipt receipt;
        receipt_of(&receipt, "topk", &params, (struct arrival){0});
        cr_assert_eq(receipt_decode(&receipt, (struct arrival){.max_bytes = 10000}),
                     packed ? GPUTOPK_OK : GPUTOPK_TOO_LARGE);
        cr_assert(!packed || receipt.topk.base.result_size < 10000);
        receipt_free(&receipt);
        params_free(&params);
    }
}

Test(topk, an_empty_table_of_masks_is_no_mask)
{
    struct receipt receipt = decode_text("data: [1, 2], k: 1, mask: {region: 3, size: 0}, mask_rows: [-1]");
    bind_to_region(&receipt);
    cr_assert(!receipt.topk.job.mask && !receipt.topk.job.mask_rows.data);
    receipt_free(&receipt);
}

Test(topk, no_array_outgrows_a_bin)
{
    struct receipt receipt;
    receipt_of_text(&receipt, "topk", "data: {region: 1, size: 536870912}, dtype: u8, k: 536870912");
    cr_assert_eq(receipt_decode(&receipt, (struct arrival){.max_bytes = UINT64_C(1) << 40}),
                 GPUTOPK_TOO_LARGE);
    receipt_free(&receipt);
}
