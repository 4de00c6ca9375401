/* Each rule of topk, by a request that breaks it and the whole of the answer. */
#include "tests/proto/receipt.h"

#include <criterion/criterion.h>
#include <string.h>

#define ROW "data: <010302>, dtype: u8, "
#define ROWS "data: <010302040605>, dtype: u8, shape: [2, 3], "
#define SHARED(size) "data: {region: 1, offset: 0, size: " #size "}, "

/* Regions 1 and 2 are one memfd, 3 is another, and 4 and 5 lie on two GPUs. */
static struct region_view find_region(uint64_t number)
{
    static char memory[64];
    if (number < 1 || number > 5) {
        return (struct region_view){0};
    }
    return (struct region_view){memory, sizeof memory, number < 4 ? TOPK_HOST : (int)number - 4,
                                number == 2 ? 1 : number};
}

static void expect(gputopk_status expected, const char *params, const char *text)
{
    struct receipt receipt;
    receipt_of_text(&receipt, "topk", params);
    gputopk_status status = receipt_decode(&receipt, (struct arrival){0});
    if (status == GPUTOPK_OK) {
        struct region_view regions[ROWS_SLOTS];
        for (int slot = 0; slot < ROWS_SLOTS; slot++) {
            regions[slot] = find_region(receipt.topk.base.references[slot].region);
        }
        status = topk_bind(&receipt.topk, regions, &receipt.failure);
    }
    cr_expect(status == expected && strncmp(receipt.failure.text, text, strlen(text)) == 0,
              "%s\n  gave %s: %s", params, gputopk_status_name(status), receipt.failure.text);
    receipt_free(&receipt);
}

static void invalid(const char *params, const char *text)
{
    expect(GPUTOPK_INVALID_ARGUMENT, params, text);
}

static void valid(const char *params)
{
    expect(GPUTOPK_OK, params, "");
}

Test(refusal, fields)
{
    invalid("", "data: is required, and must be bytes, a reference or a list of numbers");
    invalid(ROW "k: 1, tiebreak: x",
            "\"tiebreak\": unknown field; topk takes data, dtype, shape, k, smallest,");
    invalid(ROW "k: 1, K: nil", "\"K\": unknown field");
    invalid(ROW "k: 1, [1]: 1", "a list of 1: unknown field");
    invalid(ROW "k: nil, k: 1", "k: must be given once in topk, got it twice");
    valid(ROW "k: 1, tie_break: '', nan: nil, row_stride: 0, timeout_ms: 0, value_scale: 0, out: {}");
    valid("data: [1], k: 1, dtype: '', shape: nil, row_stride: 0, out: {indices: nil}");
}

Test(refusal, k)
{
    invalid(ROW "k: nil", "k: is required, and must be an integer, 0 or more");
    invalid(ROW "k: -1", "k: must be 0 or more, got -1");
    invalid(ROW "k: 2.1", "k: must be an integer, 0 or more, got 2.1");
    invalid(ROW "k: nan", "k: must be an integer, 0 or more, got nan");
    invalid(ROW "k: 9007199254740994.0", "k: must be an integer, 0 or more, got 9007199254740994");
    invalid(ROW "k: true", "k: must be an integer, 0 or more, got true");
    invalid(ROW "k: [1, 1]", "k: must have one entry for each row, 1 in all, got 2");
    invalid(ROW "k: <01>", "k: must be a multiple of 8 bytes, got 1");
    invalid(ROWS "k: [1, -1]", "k: must be 0 or more, got -1 for row 1");
    invalid(ROWS "k: [1, [1]]", "k: item 1 must be an integer that fits int64, got a list of 1");
    valid(ROW "k: 9007199254740992.0");
    valid(ROW "k: 18446744073709551615");
    valid(ROWS "k: [0.0, 18446744073709551615]");
}

Test(refusal, options)
{
    invalid(ROW "k: 1, smallest: 1", "smallest: must be true or false, got 1");
    invalid(ROW "k: 1, nan: skip", "nan: must be greatest, omit, raise or last, got \"skip\"");
    invalid(ROW "k: 1, backend: 1", "backend: must be auto, gpu or cpu, got 1");
    invalid(ROW "k: 1, timeout_ms: -5", "timeout_ms: must be 0 or more, got -5");
    invalid(ROW "k: 1, determinism: not_guaranteed, tie_break: prefer_smaller_index",
            "tie_break: must be unspecified where determinism is not_guaranteed");
    invalid(ROW "k: 1, threshold: nan", "threshold: must be a number other than NaN, got nan");
    invalid(ROW "k: 1, threshold: -1, magnitude: true",
            "threshold: must be 0 or more with magnitude, got -1");
    invalid(ROW "k: 1, index_dtype: u32", "index_dtype: must be int64 or int32, got \"u32\"");
    invalid(ROW "k: 1, value_dtype: bf16", "value_dtype: must be float32, float64 or an integer dtype");
    invalid(ROW "k: 1, value_scale: 2", "value_scale: needs value_dtype");
    invalid(ROW "k: 1, value_dtype: i8, value_scale: x", "value_scale: must be a number other than NaN");
    invalid(SHARED(2147483648) "dtype: u8, k: 1, index_dtype: i32",
            "index_dtype: must be int64 for rows of over");
    valid(ROW "k: 1, threshold: -0.0, magnitude: true");
}

Test(refusal, plain_data)
{
    invalid("data: [1, nil], k: 1", "data: item 1 of row 0 must be a number, got nil");
    invalid("data: [1, [2]], k: 1", "data: item 1 of row 0 must be a number, got a list of 1");
    invalid("data: [[1], 2], k: 1", "data: row 1 must be a list, as the first is, got 2");
    invalid("data: [[1], [[2]]], k: 1", "data: item 0 of row 1 must be a number");
    invalid("data: [1], k: 1, dtype: f32", "dtype: must be left out where data is a list");
    invalid("data: [1], k: 1, shape: [1]", "shape: must be left out");
    invalid("data: [1], k: 1, row_stride: 1", "row_stride: must be left out");
    invalid("data: [1], k: 1, offsets: [0, 1]", "offsets: must be left out");
    invalid("data: [1], k: 1, out: {indices: {region: 1, size: 8}}", "out: must be left out");
    invalid("data: [[1], []], k: 1, mask: <01000000>",
            "mask: cannot go with offsets, or with rows of differing");
}

Test(refusal, shapes)
{
    invalid("data: <01>, k: 1", "dtype: is required unless data is a list");
    invalid("data: <010203>, dtype: f16, k: 1", "data: must be a multiple of 2 bytes for float16, got 3");
    invalid(ROW "k: 1, shape: []", "shape: must be a list of 1 to 8 sizes, got a list of 0");
    invalid(ROW "k: 1, shape: [1, 1, 1, 1, 1, 1, 1, 1, 3]", "shape: must be a list of 1 to 8 sizes");
    invalid(ROW "k: 1, shape: [-3]", "shape: each size must be an integer from 0 to 2^63 - 1, got -3");
    invalid(ROW "k: 1, shape: [5, 7]", "data: has 3 bytes, but its shape needs 35 as uint8");
    invalid("data: <>, dtype: f32, k: 1, shape: [4294967296, 4294967296]",
            "data: has 0 bytes, but its shape needs 2^64");
    invalid(ROW "k: 1, row_stride: 2", "row_stride: must be the row's length, 3, or more, got 2");
    invalid(ROWS "k: 1, row_stride: 4",
            "data: has 6 bytes, but its shape and row_stride need from 7 to 8 as uint8");
    invalid(ROWS "k: 1, row_stride: 18446744073709551615", "data: has 6 bytes, but its shape needs 2^64");
    valid(ROW "k: 1, row_stride: 18446744073709551615");
    valid(ROW "k: 1, shape: [2, 1], row_stride: 2");
    valid("data: <>, dtype: f32, k: 1, shape: [4294967296, 4294967296, 0, 5]");
}

Test(refusal, offsets_and_windows)
{
    invalid(ROW "k: 1, offsets: []", "offsets: must begin with 0");
    invalid(ROW "k: 1, offsets: [1, 3]", "offsets: must begin with 0");
    invalid(ROW "k: 1, offsets: [0, 2, 1, 3]", "offsets: must never fall, got 1 after 2 at item 2");
    invalid(ROW "k: 1, offsets: [0, 2]", "offsets: must end at 3, the elements in data, got 2");
    invalid(ROW "k: 1, offsets: [0, 3], shape: [3]", "offsets: take the place of shape and row_stride");
    invalid(ROW "k: 1, starts: 1", "starts: must be a list of integers or bytes of int64, got 1");
    invalid(ROW "k: 1, starts: [4]", "starts: must be at most 3, the length of row 0, got 4");
    invalid(ROW "k: 1, lengths: [-1]", "lengths: must be 0 or more, got -1 for row 0");
    invalid(ROW "k: 1, starts: [1], lengths: [9223372036854775807]", "lengths: must be at most 2 for row 0");
    invalid(ROW "k: 1, offsets: [0, 2, 3], lengths: [2, 2]", "lengths: must be at most 1 for row 1");
    valid(ROW "k: 1, starts: [3], lengths: [0]");
}

Test(refusal, masks_and_labels)
{
    invalid(ROWS "k: 1, mask: <07>",
            "mask: must have 4 bytes for all rows to share, or 8 for a row each, got 1");
    invalid(ROW "k: 1, mask: [1, 1, 1]", "mask: must be bytes or a reference, got a list of 3");
    invalid(ROWS "k: 1, ids: [1]",
            "ids: must have 3 labels for all rows to share, or 6, one for each element, got 1");
    invalid(ROW "k: 1, offsets: [0, 2, 3], ids: [1, 2]",
            "ids: must have 3 labels, one for each element, got 2");
    invalid(ROW "k: 1, ids: [1, 2, 9223372036854775808]", "ids: item 2 must be an integer that fits int64");
    invalid(ROW "k: 1, ids: {region: 1, size: 25}", "ids: must be a multiple of 8 bytes, got 25");
}

Test(refusal, mask_rows)
{
    invalid(ROWS "k: 1, mask_rows: [-1, -1]", "mask_rows: needs mask");
    invalid(ROWS "k: 1, mask: <0700000007>, mask_rows: [0, 0]",
            "mask: must be whole masks of 4 bytes each, got 5");
    invalid(ROWS "k: 1, mask: <07000000>, mask_rows: [0]",
            "mask_rows: must have one entry for each row, 2 in all");
    invalid(ROWS "k: 1, mask: <07000000>, mask_rows: [0, -2]",
            "mask_rows: must be -1 or more, got -2 for row 1");
    invalid(ROWS "k: 1, mask: <07000000>, mask_rows: [1, 0]",
            "mask_rows: must be below 1, the number of rows in mask, got 1");
    invalid(ROWS "k: 1, mask: <>, mask_rows: [-1, 0]", "mask_rows: must be below 0");
    valid(ROWS "k: 1, mask: <>, mask_rows: [-1, -1]");
    valid(ROWS "k: 1, mask: {region: 1, size: 64}, mask_rows: [15, -1]");
}

Test(refusal, logsumexp_pad_and_packed)
{
    invalid(ROW "k: 1, logsumexp: true",
            "dtype: must be float16, bfloat16, float32 or float64 with logsumexp, got \"u8\"");
    expect(GPUTOPK_TOO_LARGE, SHARED(33554434) "dtype: bf16, k: 1, logsumexp: true",
           "data: a row may have at most 2^24 elements for logsumexp, got 16777217");
    invalid(ROW "k: 1, pad: least", "pad: must be zero or worst, got \"least\"");
    invalid(ROW "k: 1, pad: worst, magnitude: true", "pad: worst cannot go with magnitude");
    invalid(ROW "k: 1, pad: worst, value_dtype: f32, value_scale: -1", "pad: worst cannot go with");
    invalid(ROW "k: 1, packed: true, out: {values: {region: 1, size: 1}}", "out: cannot go with packed");
    valid(ROW "k: 1, pad: zero, magnitude: true, packed: true, out: {}");
}

Test(refusal, references)
{
    invalid("data: {size: 1}, dtype: u8, k: 1", "data.region: is required");
    invalid("data: {region: 1}, dtype: u8, k: 1", "data.size: is required");
    invalid("data: {region: 1, length: 1}, dtype: u8, k: 1",
            "\"length\": unknown field; data takes region, offset, size");
    invalid("data: {region: 1, offset: 2, size: 4}, dtype: f32, k: 1",
            "data.offset: must be a multiple of the element's 4");
    invalid(ROW "k: 1, mask: {region: 1, offset: 2, size: 4}",
            "mask.offset: must be a multiple of the element's 4");
    invalid("data: {region: 9, size: 1}, dtype: u8, k: 1",
            "data: region 9 is not attached to this connection");
    invalid("data: {region: 1, offset: 64, size: 1}, dtype: u8, k: 1",
            "data: must lie within the 64 bytes of region 1");
    invalid("data: {region: 1, offset: 18446744073709551615, size: 2}, dtype: u8, k: 1",
            "data: must lie within");
    invalid("data: {region: 4, size: 1}, dtype: u8, k: 1, backend: cpu", "backend: must be auto or gpu");
    invalid("data: {region: 4, size: 1}, dtype: u8, k: 1, ids: {region: 5, size: 8}",
            "ids: lies on GPU 1 and another");
    valid("data: {region: 1, offset: 64, size: 0}, dtype: u8, k: 1");
    valid("data: {region: 4, size: 1}, dtype: u8, k: 1, ids: {region: 1, size: 8}");
    valid(SHARED(1) "dtype: u8, k: 1, ids: {region: 1, size: 8}");
}

Test(refusal, out)
{
    invalid(ROW "k: 1, out: [1]", "out: must be a map");
    invalid(ROW "k: 1, out: {counts: {}}", "\"counts\": unknown field; out takes indices, values");
    invalid(ROW "k: 1, out: {indices: <00>}", "out.indices: must be a reference");
    invalid(ROW "k: 1, out: {indices: {region: 1, size: 16}}",
            "out.indices: must have exactly the result's 8 bytes, got 16");
    invalid(ROW "k: 1, out: {indices: {region: 1, offset: 4, size: 8}}",
            "out.indices.offset: must be a multiple");
    invalid(ROW "k: 1, indices_only: true, out: {values: {region: 1, size: 1}}",
            "out.values: must be left out");
    invalid(SHARED(9) "dtype: u8, k: 1, out: {indices: {region: 1, offset: 8, size: 8}}",
            "out.indices: must not overlap data");
    invalid(SHARED(1) "dtype: u8, k: 1, out: {values: {region: 2, size: 1}}",
            "out.values: must not overlap data");
    invalid(ROW "k: 1, out: {indices: {region: 1, size: 8}, values: {region: 1, offset: 7, size: 1}}",
            "out.values: must not overlap out.indices");
    valid(SHARED(
        8) "dtype: u8, k: 1, out: {indices: {region: 1, offset: 8, size: 8}, values: {region: 3, size: 1}}");
    valid(SHARED(9) "dtype: u8, k: 0, out: {indices: {region: 1, offset: 8, size: 0}}");
}

Test(refusal, limits)
{
    expect(GPUTOPK_TOO_LARGE, SHARED(1099511627777) "dtype: u8, k: 1",
           "data: a row may have at most 2^40 elements");
    expect(GPUTOPK_TOO_LARGE, SHARED(1099511627776) "dtype: u8, k: 1099511627776",
           "reply: must be at most 1GiB");
    valid("data: <>, dtype: u8, k: 1, shape: [1024, 1024, 0]");
    expect(GPUTOPK_TOO_LARGE, "data: <>, dtype: u8, k: 1, shape: [1048577, 0]",
           "shape: may have at most 2^20 empty rows, got 1048577");
    expect(GPUTOPK_TOO_LARGE, "data: <>, dtype: u8, k: 1, shape: [4294967296, 4294967296, 0]",
           "shape: may have at most 2^20 empty rows");
    expect(GPUTOPK_TOO_LARGE, SHARED(72057594037927937) "dtype: u8, k: 0, shape: [72057594037927937, 1]",
           "data: may have at most 2^56 bytes");
}
