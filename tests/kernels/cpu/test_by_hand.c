/* Small cases worked out from the contract. Each holds the backend and the oracle to the same answer. */
#include "tests/kernels/cpu/harness.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <math.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define ROW(array, type, best)                                                                               \
    ((gputopk_job){.data = (array), .dtype = (type), .rows = 1, .n = COUNT(array), .k = (best)})
#define EXPECT_INDICES(job, ...)                                                                             \
    expect_indices(job, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}), __LINE__)

static void expect_indices(gputopk_job job, const int64_t *expected, size_t size, int line)
{
    int64_t indices[2][16];
    cr_assert_eq((size_t)(job.rows * oracle_width(&job)) * sizeof *expected, size, "line %d", line);
    job.indices = indices[0];
    harness_run(&job);
    job.indices = indices[1];
    oracle_select(&job);
    cr_expect_arr_eq(indices[0], expected, size, "the backend, line %d", line);
    cr_expect_arr_eq(indices[1], expected, size, "the oracle, line %d", line);
}

static gputopk_number real(double value)
{
    return (gputopk_number){GPUTOPK_FLOAT64, {.f64 = value}};
}

Test(cpu_by_hand, tie_breaks_and_orderings)
{
    const int32_t data[] = {8, 6, 8, 10, 8};
    gputopk_job job = ROW(data, GPUTOPK_INT32, 3);
    EXPECT_INDICES(job, 3, 0, 2);
    job.ordering = GPUTOPK_BY_INDEX;
    EXPECT_INDICES(job, 0, 2, 3);
    job.tie_break = GPUTOPK_PREFER_LARGER_INDEX;
    EXPECT_INDICES(job, 2, 3, 4);
    job.ordering = GPUTOPK_STABLE_SORTED;
    EXPECT_INDICES(job, 3, 2, 4);
    job.ordering = GPUTOPK_RANKED;
    EXPECT_INDICES(job, 3, 4, 2);
    job.smallest = 1;
    EXPECT_INDICES(job, 1, 4, 2);
}

Test(cpu_by_hand, nans_and_zeros_tie_and_keep_their_bits)
{
    /* -0, -NaN, +inf, +0, +NaN, -inf and the least subnormal, as float16 */
    const uint16_t data[] = {0x8000, 0xfe01, 0x7c00, 0x0000, 0x7c01, 0xfc00, 0x0001};
    uint16_t values[7];
    gputopk_job job = ROW(data, GPUTOPK_FLOAT16, 100);
    EXPECT_INDICES(job, 1, 4, 2, 6, 0, 3, 5);
    job.smallest = 1;
    EXPECT_INDICES(job, 5, 0, 3, 6, 2, 1, 4);
    job.nan = GPUTOPK_NAN_OMIT;
    EXPECT_INDICES(job, 5, 0, 3, 6, 2, -1, -1);

    job = ROW(data, GPUTOPK_FLOAT16, 7);
    job.values = values;
    harness_run(&job);
    cr_expect_arr_eq(values, ((uint16_t[]){0xfe01, 0x7c01, 0x7c00, 1, 0x8000, 0, 0xfc00}), sizeof values);
}

Test(cpu_by_hand, a_nan_raises_within_the_window_and_mask_whatever_else_holds)
{
    const float data[3][3] = {{NAN, 1, 2}, {1, 2, NAN}, {1, NAN, 2}};
    int64_t nan_row = 9;
    gputopk_job job = {.data = data,
                       .dtype = GPUTOPK_FLOAT32,
                       .rows = 3,
                       .n = 3,
                       .nan = GPUTOPK_NAN_RAISE,
                       .nan_row = &nan_row};
    job.ids = (const int64_t[]){-1, -1, -1};
    harness_run(&job);
    cr_expect_eq(nan_row, 0);
    job.starts.data = (const int64_t[]){1, 0, 0};
    harness_run(&job);
    cr_expect_eq(nan_row, 1);
    job.mask = (const uint32_t[]){3};
    harness_run(&job);
    cr_expect_eq(nan_row, 2);
    job.lengths.data = (const int64_t[]){2, 3, 1};
    harness_run(&job);
    cr_expect_eq(nan_row, -1);
}

Test(cpu_by_hand, the_least_integer_has_the_greatest_magnitude)
{
    const int8_t data[] = {127, -127, 0, -128, -1};
    gputopk_job job = ROW(data, GPUTOPK_INT8, 5);
    job.magnitude = 1;
    EXPECT_INDICES(job, 3, 0, 1, 4, 2);
    job.threshold = real(127.5);
    EXPECT_INDICES(job, 3, -1, -1, -1, -1);
}

Test(cpu_by_hand, a_threshold_is_rounded_for_float32_and_exact_otherwise)
{
    const float floats[] = {0.7F, 0.6F, NAN};
    gputopk_job job = ROW(floats, GPUTOPK_FLOAT32, 3);
    job.threshold = real(0.7);
    EXPECT_INDICES(job, 2, 0, -1);
    job.smallest = 1;
    EXPECT_INDICES(job, 1, 0, -1);

    const double doubles[] = {0.7F, 0.7};
    job = ROW(doubles, GPUTOPK_FLOAT64, 2);
    job.threshold = real(0.7);
    EXPECT_INDICES(job, 1, -1);

    const uint64_t integers[] = {UINT64_MAX - 1, UINT64_MAX};
    job = ROW(integers, GPUTOPK_UINT64, 2);
    job.threshold = (gputopk_number){GPUTOPK_UINT64, {.u64 = UINT64_MAX}};
    EXPECT_INDICES(job, 1, -1);
    job.threshold = real(0x1p64);
    EXPECT_INDICES(job, -1, -1);
}

Test(cpu_by_hand, ragged_rows_with_windows_and_their_own_k)
{
    const int16_t data[] = {1, 2, 3, 9, 7, 8, 6};
    gputopk_job job = {.data = data, .dtype = GPUTOPK_INT16, .rows = 3, .n = 4, .k = 2, .packed_size = 7};
    job.offsets = (gputopk_column){(const int32_t[]){0, 3, 3, 7}, GPUTOPK_INT32};
    EXPECT_INDICES(job, 2, 1, -1, -1, 0, 2);
    job.starts.data = (const int64_t[]){-5, 0, 1};
    job.lengths.data = (const int64_t[]){2, 9, 9};
    job.ks.data = (const int64_t[]){1, 2, 9};
    EXPECT_INDICES(job, 1, -1, -1, -1, 2, 1);
}

Test(cpu_by_hand, labels_masks_casts_and_padding)
{
    const float data[] = {5, 4, 3.9F, -300};
    int8_t values[3];
    int64_t ids[3];
    int32_t count = 0;
    gputopk_job job = ROW(data, GPUTOPK_FLOAT32, 3);
    job.mask = (const uint32_t[]){0xe};
    job.ids = (const int64_t[]){10, -1, 30, -2};
    EXPECT_INDICES(job, 2, 3, -1);

    job.value_dtype = GPUTOPK_INT8;
    job.value_scale = 2;
    job.index_dtype = GPUTOPK_INT32;
    job.values = values;
    job.winner_ids = ids;
    job.counts = &count;
    harness_run(&job);
    cr_expect_arr_eq(values, ((int8_t[]){7, -128, 0}), sizeof values);
    cr_expect_arr_eq(ids, ((int64_t[]){30, -2, -1}), sizeof ids);
    cr_expect_eq(count, 2);
}
