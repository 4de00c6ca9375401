/* Plain rows of very different lengths: each has the answer that it has alone, in memory that follows
 * their winners. */
#include "tests/proto/receipt.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 300, LONGEST = 300 };

struct rows {
    int64_t offsets[ROWS + 1], ks[ROWS], starts[ROWS], lengths[ROWS];
    int64_t data[ROWS * LONGEST], ids[ROWS * LONGEST];
};

static void draw(struct rows *rows, struct rng *rng)
{
    for (int row = 0; row < ROWS; row++) {
        bool is_longest = row == ROWS / 2;
        int64_t size = is_longest ? LONGEST : rng_between(rng, 0, rng_one_in(rng, 20) ? 100 : 6);
        rows->offsets[row + 1] = rows->offsets[row] + size;
        rows->ks[row] = is_longest ? LONGEST : rng_between(rng, 0, 2 * size);
        rows->starts[row] = rng_between(rng, 0, size / 4);
        rows->lengths[row] = size - rows->starts[row] - rng_between(rng, 0, size / 4);
    }
    for (int64_t i = 0; i < rows->offsets[ROWS]; i++) {
        rows->data[i] = rng_between(rng, -9, 9);
        rows->ids[i] = rng_between(rng, -1, 20);
    }
}

/* Asks for `count` rows from `first` on. */
static void ask(const struct rows *rows, int first, int count, uint64_t seed, msgpack_unpacked *reply)
{
    static const char *const options[] = {"nan: raise", "smallest: true, threshold: 3, index_dtype: i32",
                                          "tie_break: prefer_larger_index, value_dtype: i8"};
    const int64_t *offsets = rows->offsets + first;
    struct params params = {0};
    params_parse(&params, options[seed % 3]);
    msgpack_packer *packer = params_field(&params, "data");
    msgpack_pack_array(packer, (size_t)count);
    for (int row = 0; row < count; row++) {
        msgpack_pack_array(packer, (size_t)(offsets[row + 1] - offsets[row]));
        for (int64_t i = offsets[row]; i < offsets[row + 1]; i++) {
            msgpack_pack_int64(packer, rows->data[i]);
        }
    }
    params_list(&params, "ids", rows->ids + offsets[0], (size_t)(offsets[count] - offsets[0]));
    if (seed % 2) {
        params_list(&params, "k", rows->ks + first, (size_t)count);
        params_list(&params, "starts", rows->starts + first, (size_t)count);
        params_list(&params, "lengths", rows->lengths + first, (size_t)count);
    } else {
        params_int(&params, "k", LONGEST - 1);
    }

    struct receipt receipt;
    receipt_of(&receipt, "topk", &params, (struct arrival){0});
    cr_assert_eq(receipt_decode(&receipt, (struct arrival){0}), GPUTOPK_OK, "%s", receipt.failure.text);
    cr_assert_leq(receipt.topk.base.result_size, 64 * (size_t)(offsets[count] - offsets[0] + count) + 1024);
    receipt.result = malloc(receipt.topk.base.result_size);
    topk_place_result(&receipt.topk, receipt.result);
    receipt.topk.job.nan_row = &(int64_t){0};
    cr_assert_eq(gputopk_select_cpu(&receipt.topk.job, 1, sizeof receipt.topk.job, 1), GPUTOPK_OK);
    memset(receipt.workspace, 0xff, receipt.topk.base.workspace_used);
    struct reply fragments;
    cr_assert_eq(topk_reply(&receipt.topk, GPUTOPK_BACKEND_CPU, &fragments, &receipt.failure), GPUTOPK_OK);
    reply_unpack(&fragments, reply);
    receipt_free(&receipt);
    params_free(&params);
}

static msgpack_object row_of(const msgpack_unpacked *reply, const char *key, int row)
{
    return object_find(reply->data.via.array.ptr[3], key).via.array.ptr[row];
}

Test(ragged, each_row_has_the_answer_that_it_has_alone)
{
    static const char *const keys[] = {"indices", "values", "ids", "counts"};
    static struct rows rows;
    for (uint64_t seed = 0; seed < 18; seed++) {
        draw(&rows, &(struct rng){seed});
        msgpack_unpacked all = {0};
        ask(&rows, 0, ROWS, seed, &all);
        for (int row = 0; row < ROWS; row++) {
            msgpack_unpacked alone = {0};
            ask(&rows, row, 1, seed, &alone);
            for (size_t i = 0; i < sizeof keys / sizeof keys[0]; i++) {
                cr_assert(msgpack_object_equal(row_of(&all, keys[i], row), row_of(&alone, keys[i], 0)),
                          "%s of row %d, seed %d", keys[i], row, (int)seed);
            }
            msgpack_unpacked_destroy(&alone);
        }
        msgpack_unpacked_destroy(&all);
    }
}
