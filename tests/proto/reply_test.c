#include "proto/writer.h"
#include "tests/proto/receipt.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct reply reply;

static void expect_reply(const char *expected)
{
    msgpack_unpacked unpacked = {0};
    char *text = object_format(reply_unpack(&reply, &unpacked));
    cr_expect_str_eq(text, expected);
    free(text);
    msgpack_unpacked_destroy(&unpacked);
}

Test(reply, simple_results)
{
    reply_pong(&reply, 0);
    expect_reply("[1, 0, nil, pong]");
    reply_boolean(&reply, 300, true);
    expect_reply("[1, 300, nil, true]");
    reply_region(&reply, 1, 2, UINT64_C(1) << 40);
    expect_reply("[1, 1, nil, {region: 2, size: 1099511627776}]");
    cr_assert_eq(reply.fragment_count, 1);
}

Test(reply, failures_carry_a_code_of_the_wire)
{
    reply_failure(&reply, PROTO_NO_ID, &(struct failure){GPUTOPK_PROTOCOL_ERROR, "why"});
    expect_reply("[1, 4294967295, protocol_error: why, nil]");
    reply_failure(&reply, 1, &(struct failure){GPUTOPK_NO_MEMORY, "why"});
    expect_reply("[1, 1, overloaded: why, nil]");
    reply_failure(&reply, 1, &(struct failure){GPUTOPK_DEVICE_ERROR, "why"});
    expect_reply("[1, 1, unavailable: why, nil]");
    reply_failure(&reply, 1, &(struct failure){GPUTOPK_TIMED_OUT, "why"});
    expect_reply("[1, 1, internal: why, nil]");
}

Test(reply, every_status_is_sent_as_a_code)
{
    unsigned codes = 0;
    for (unsigned status = GPUTOPK_OK + 1; status <= STATUS_COUNT; status++) {
        cr_assert(failure_is_code(failure_code(status)));
        codes += failure_is_code(status);
    }
    cr_assert_eq(codes, STATUS_COUNT - 6, "ok and five others arise only inside a process");
}

static gputopk_status reply_with_arrays(void *room, unsigned room_for, unsigned arrays)
{
    struct writer writer;
    reply_start(&writer, 1, room, room_for, 32);
    msgpack_pack_array(&writer.packer, arrays);
    for (unsigned i = 0; i < arrays; i++) {
        writer_borrow_bin(&writer, &"abcdefg"[i], 1);
    }
    return reply_finish(&reply, &writer, &(struct failure){0});
}

Test(reply, holds_as_many_arrays_as_it_has_room_for)
{
    void *room = malloc(reply_room_size(6, 32));
    cr_assert_eq(reply_with_arrays(room, 6, 6), GPUTOPK_OK);
    expect_reply("[1, 1, nil, [<61>, <62>, <63>, <64>, <65>, <66>]]");
    cr_assert_eq(reply_with_arrays(room, 6, 7), GPUTOPK_INTERNAL);
    free(room);
}

Test(reply, the_longest_failure_fits)
{
    struct failure failure;
    failure_set(&failure, GPUTOPK_DEADLINE_EXCEEDED, "%1000d", 1);
    reply_failure(&reply, PROTO_NO_ID, &failure);
    msgpack_unpacked unpacked = {0};
    msgpack_object error = reply_unpack(&reply, &unpacked).via.array.ptr[2];
    cr_assert_eq(error.via.str.size, strlen("deadline_exceeded: ") + strlen(failure.text));
    msgpack_unpacked_destroy(&unpacked);
}

/* Leaves every byte of the result as `fill`. */
static void reply_to(struct receipt *receipt, const char *params, int fill)
{
    receipt_of_text(receipt, "topk", params);
    cr_assert_eq(receipt_decode(receipt, (struct arrival){0}), GPUTOPK_OK, "%s", receipt->failure.text);
    receipt->result = malloc(receipt->topk.base.result_size);
    topk_place_result(&receipt->topk, memset(receipt->result, fill, receipt->topk.base.result_size));
    cr_assert_eq(topk_reply(&receipt->topk, GPUTOPK_BACKEND_GPU, &reply, &receipt->failure), GPUTOPK_OK);
}

Test(reply, arrays_are_sent_from_where_they_were_written)
{
    struct receipt receipt;
    reply_to(&receipt, "data: <0102>, dtype: u8, shape: [1, 1, 2], k: 1, ids: [5, 6], index_dtype: i32",
             0xab);
    expect_reply(
        "[1, 7, nil, {indices: <abababab>, values: <ab>, ids: <abababababababab>, counts: <abababab>, "
        "shape: [1, 1, 1], dtype: uint8, index_dtype: int32, backend: gpu}]");
    const gputopk_job *job = &receipt.topk.job;
    const void *arrays[] = {job->indices, job->values, job->winner_ids, job->counts};
    for (int i = 0; i < 4; i++) {
        cr_assert_eq(reply.fragments[2 * i + 1].iov_base, arrays[i]);
        cr_assert_eq((uintptr_t)arrays[i] % PROTO_ALIGNMENT, 0);
    }
    receipt_free(&receipt);
}

Test(reply, the_longest_description_fits)
{
    struct receipt receipt;
    reply_to(
        &receipt,
        "data: <>, dtype: float8_e4m3fn, k: 1099511627776, ids: {region: 1, size: 0}, shape: [4294967296, "
        "4294967296, 4294967296, 4294967296, 4294967296, 4294967296, 0, 1099511627776]",
        0);
    cr_assert_leq(reply.size, ROWS_MAX_REPLY_TEXT);
    receipt_free(&receipt);
    reply_to(
        &receipt,
        "data: <>, dtype: bf16, k: 16777216, ids: {region: 1, size: 0}, logsumexp: true, shape: [4294967296, "
        "4294967296, 4294967296, 4294967296, 4294967296, 4294967296, 0, 16777216]",
        0);
    cr_assert_leq(reply.size, ROWS_MAX_REPLY_TEXT);
    receipt_free(&receipt);
}

Test(reply, plain_results_are_nested_as_the_data_were)
{
    struct receipt receipt;
    reply_to(&receipt, "data: [], k: 1", 0);
    expect_reply(
        "[1, 7, nil, {indices: [], values: [], counts: [0], shape: [0], dtype: int64, index_dtype: int64, "
        "backend: gpu}]");
    receipt_free(&receipt);
    reply_to(&receipt, "data: [[1.5], []], k: 1, indices_only: true", 0);
    expect_reply("[1, 7, nil, {indices: [[], []], counts: [0, 0], shape: [2, 1], dtype: float64, "
                 "index_dtype: int64, backend: gpu}]");
    receipt_free(&receipt);
}
