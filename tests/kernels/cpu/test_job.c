/* What the entry refuses, and how its struct grows. */
#include "tests/kernels/cpu/harness.h"

#include <criterion/criterion.h>
#include <math.h>

static const float data[] = {1, 3, 2, 0};
static const int64_t column[] = {0, 2, 4};
static int64_t indices[2];

static gputopk_job valid_job(void)
{
    return (gputopk_job){
        .data = data, .dtype = GPUTOPK_FLOAT32, .rows = 2, .n = 2, .k = 1, .indices = indices};
}

/* The job follows a valid one, which must not run either. */
static void expect_refused(gputopk_job job, const char *field)
{
    const gputopk_job jobs[] = {valid_job(), job};
    indices[0] = -7;
    cr_expect_eq(gputopk_select_cpu(jobs, 2, sizeof job, 1), GPUTOPK_INVALID_ARGUMENT, "%s", field);
    const char *message = gputopk_kernels_error();
    cr_expect(strstr(message, "job 1: ") && strstr(message, field), "%s: got \"%s\"", field, message);
    cr_expect_eq(indices[0], -7);
}

/* Sets one field of `job` to something wrong, which the message must name. */
#define EXPECT_REFUSED(job, field, ...)                                                                      \
    do {                                                                                                     \
        gputopk_job changed = (job);                                                                         \
        changed.field = __VA_ARGS__;                                                                         \
        expect_refused(changed, #field);                                                                     \
    } while (0)

Test(cpu_job, bad_options_are_named)
{
    gputopk_job job = valid_job();
    EXPECT_REFUSED(job, dtype, GPUTOPK_DTYPE_NONE);
    EXPECT_REFUSED(job, dtype, GPUTOPK_UINT64 + 1);
    EXPECT_REFUSED(job, tie_break, GPUTOPK_TIE_BREAK_UNSPECIFIED + 1);
    EXPECT_REFUSED(job, ordering, GPUTOPK_BY_INDEX + 1);
    EXPECT_REFUSED(job, nan, GPUTOPK_NAN_LAST + 1);
    EXPECT_REFUSED(job, index_dtype, GPUTOPK_UINT32);
    EXPECT_REFUSED(job, value_dtype, GPUTOPK_FLOAT16);
    EXPECT_REFUSED(job, value_scale, 2);
    EXPECT_REFUSED(job, threshold, (gputopk_number){GPUTOPK_FLOAT64, {.f64 = NAN}});
    EXPECT_REFUSED(job, threshold, (gputopk_number){GPUTOPK_FLOAT32, {.f64 = 1}});
    EXPECT_REFUSED(job, pad, GPUTOPK_PAD_WORST + 1);
    job.magnitude = 1;
    EXPECT_REFUSED(job, pad, GPUTOPK_PAD_WORST);
    EXPECT_REFUSED(job, threshold, (gputopk_number){GPUTOPK_INT64, {.i64 = -1}});
}

Test(cpu_job, bad_sizes_are_named)
{
    gputopk_job job = valid_job();
    EXPECT_REFUSED(job, rows, -1);
    EXPECT_REFUSED(job, rows, INT64_MAX);
    EXPECT_REFUSED(job, n, INT64_MAX);
    EXPECT_REFUSED(job, k, -1);
    EXPECT_REFUSED(job, row_stride, 1);
    EXPECT_REFUSED(job, row_stride, INT64_MAX);
    EXPECT_REFUSED(job, mask_stride, -1);
    EXPECT_REFUSED(job, ids_stride, 1);
    EXPECT_REFUSED(job, out_stride, -1);
    EXPECT_REFUSED(job, offsets, (gputopk_column){column, GPUTOPK_INT64});
    EXPECT_REFUSED(job, mask_count, 1);
    job.mask = (const uint32_t[]){1};
    EXPECT_REFUSED(job, mask_rows, (gputopk_column){column, GPUTOPK_INT64});
    EXPECT_REFUSED(job, out_size, 1);
    job.out_offsets.data = column;
    EXPECT_REFUSED(job, out_size, -1);
    EXPECT_REFUSED(job, out_stride, 1);
    job.n = INT64_C(1) << 31;
    EXPECT_REFUSED(job, index_dtype, GPUTOPK_INT32);
}

Test(cpu_job, bad_pointers_are_named)
{
    gputopk_job job = valid_job();
    EXPECT_REFUSED(job, data, NULL);
    EXPECT_REFUSED(job, data, (const char *)data + 1);
    EXPECT_REFUSED(job, indices, (char *)indices + 4);
    EXPECT_REFUSED(job, starts, (gputopk_column){column, GPUTOPK_INT16});
    EXPECT_REFUSED(job, winner_ids, indices);
    EXPECT_REFUSED(job, nan, GPUTOPK_NAN_RAISE);
    job.dtype = GPUTOPK_INT32;
    EXPECT_REFUSED(job, logsumexp, (float[2]){0});
    job.offsets.data = column;
    job.packed_size = 4;
    EXPECT_REFUSED(job, mask, (const uint32_t[]){1});
}

Test(cpu_job, nothing_to_do_is_fine)
{
    cr_expect_eq(gputopk_select_cpu(NULL, 0, sizeof(gputopk_job), 0), GPUTOPK_OK);
    int64_t counts[] = {9, 9};
    harness_run(&(gputopk_job){.dtype = GPUTOPK_INT8, .n = 5, .k = 5});
    harness_run(&(gputopk_job){.dtype = GPUTOPK_INT8, .rows = 2, .k = 5, .counts = counts});
    cr_expect(counts[0] == 0 && counts[1] == 0);
}

Test(cpu_job, a_newer_caller_works_until_it_sets_a_new_field)
{
    struct {
        gputopk_job job;
        uint64_t new_field;
    } jobs[2] = {{valid_job(), 0}, {valid_job(), 0}};
    int64_t least[2];
    jobs[1].job.smallest = 1;
    jobs[1].job.indices = least;
    cr_assert_eq(gputopk_select_cpu(&jobs[0].job, 2, sizeof jobs[0], 1), GPUTOPK_OK);
    cr_expect(indices[0] == 1 && indices[1] == 0 && least[0] == 0 && least[1] == 1);

    jobs[1].new_field = UINT64_C(1) << 63;
    cr_expect_eq(gputopk_select_cpu(&jobs[0].job, 2, sizeof jobs[0], 1), GPUTOPK_UNSUPPORTED);
}

Test(cpu_job, no_release_had_a_smaller_struct)
{
    gputopk_job job = valid_job();
    cr_expect_eq(gputopk_select_cpu(&job, 1, offsetof(gputopk_job, nan_row), 1), GPUTOPK_INVALID_ARGUMENT);
    cr_expect_eq(gputopk_select_cpu(NULL, 1, sizeof job, 1), GPUTOPK_INVALID_ARGUMENT);
}
