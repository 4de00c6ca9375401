/* Compares a case's outputs with the oracle's. */
#include "tests/support/case.h"

#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One entry of a result. A part that the job leaves out is 0. */
struct winner {
    int64_t index;
    uint64_t value;
    int64_t id;
};

__attribute__((format(printf, 2, 3))) static void append(struct test_case *test, const char *format, ...)
{
    size_t used = strlen(test->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(test->text + used, sizeof test->text - used, format, arguments);
    va_end(arguments);
}

/* Ends the text, which holds a difference, with a description of the case. Returns false. */
static bool fail(struct test_case *test)
{
    const gputopk_job *job = &test->job;
    append(test, "\n  seed %" PRIu64 ", %s, dtype %u, %" PRId64 " x %" PRId64 ", k %" PRId64, test->seed,
           pattern_name(test->pattern), job->dtype, job->rows, job->n, job->k);
    append(test, "\n  smallest %u, magnitude %u, tie_break %u, ordering %u, nan %u, index_dtype %u, pad %u",
           job->smallest, job->magnitude, job->tie_break, job->ordering, job->nan, job->index_dtype,
           job->pad);
    append(test, "\n  strides: row %" PRId64 ", mask %" PRId64 ", ids %" PRId64 ", out %" PRId64,
           job->row_stride, job->mask_stride, job->ids_stride, job->out_stride);
    if (job->threshold.dtype) {
        append(test, "\n  threshold %.21Lg, of dtype %u",
               element_value(job->threshold.as.u64, job->threshold.dtype), job->threshold.dtype);
    }
    if (job->value_dtype) {
        append(test, "\n  value_dtype %u, value_scale %g", job->value_dtype, job->value_scale);
    }
    append(test, "\n  arrays, with their lead in bytes:");
    for (size_t i = 0; i < test->array_count; i++) {
        append(test, " %s+%zu", test->arrays[i].name, test->arrays[i].lead);
    }
    return false;
}

static void forget_expected(struct test_case *test)
{
    free(test->expected.indices);
    free(test->expected.values);
    free(test->expected.winner_ids);
    free(test->expected.counts);
    free(test->expected.nan_row);
    free(test->expected.logsumexp);
}

/* Runs the oracle into dense arrays of every kind, unless it has answered this job already. */
static void find_expected(struct test_case *test)
{
    if (memcmp((const char *)&test->answered, (const char *)&test->job, sizeof test->job) == 0) {
        return;
    }
    forget_expected(test);
    memcpy(&test->answered, &test->job, sizeof test->job);
    gputopk_job *expected = &test->expected;
    *expected = test->job;
    expected->out_stride = 0;
    int64_t entries = oracle_entries(expected);
    if (expected->logsumexp) {
        expected->logsumexp = oracle_allocate(expected->rows, sizeof *expected->logsumexp);
    }
    expected->indices = oracle_allocate(entries, oracle_index_size(expected));
    expected->values = oracle_allocate(entries, oracle_value_size(expected));
    expected->winner_ids = oracle_allocate(entries, sizeof *expected->winner_ids);
    expected->counts = oracle_allocate(expected->rows, oracle_index_size(expected));
    expected->nan_row = oracle_allocate(1, sizeof *expected->nan_row);
    oracle_select(expected);
}

static bool check_guard(struct test_case *test, const struct case_array *array, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        if (array->bytes[i] != CASE_GUARD) {
            append(test, "%s: byte %zu of the allocation is no part of the result, but was written",
                   array->name, i);
            return fail(test);
        }
    }
    return true;
}

/* The bytes before an output, and those of no row, must be untouched. */
static bool check_guards(struct test_case *test, const struct case_array *array)
{
    const gputopk_job *job = &test->job;
    if (!check_guard(test, array, 0, array->lead)) {
        return false;
    }
    if (array->slot == offsetof(gputopk_job, counts) || array->slot >= offsetof(gputopk_job, nan_row)) {
        return true;
    }
    size_t size = array->slot == offsetof(gputopk_job, values) ? oracle_value_size(job) : sizeof(int64_t);
    size = array->slot == offsetof(gputopk_job, indices) ? oracle_index_size(job) : size;
    size_t end = array->lead; /* of the row before */
    for (int64_t row = 0; row < job->rows; row++) {
        struct oracle_place place = oracle_place(job, row);
        size_t first = array->lead + (size_t)place.first * size;
        if (!check_guard(test, array, end, first)) {
            return false;
        }
        end = first + (size_t)place.size * size;
    }
    return check_guard(test, array, end, array->size);
}

/* Reads one row of `from`'s result, keeping the parts that the case's job has. */
static void read_row(const struct test_case *test, const gputopk_job *from, int64_t row,
                     struct winner *winners)
{
    const gputopk_job *job = &test->job;
    struct oracle_place place = oracle_place(from, row);
    for (int64_t i = 0; i < place.size; i++) {
        int64_t at = place.first + i;
        winners[i].index = job->indices ? element_load_integer(from->indices, at, job->index_dtype) : 0;
        winners[i].value = job->values ? element_load(from->values, at, oracle_value_size(job)) : 0;
        winners[i].id = job->winner_ids ? from->winner_ids[at] : 0;
        if (job->value_dtype && isnan(element_value(winners[i].value, job->value_dtype))) {
            winners[i].value = element_of(NAN, job->value_dtype); /* a cast NaN may have any payload */
        }
    }
}

static int compare_winners(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct winner));
}

static bool check_winners(struct test_case *test, int64_t row, const struct winner *got,
                          const struct winner *wanted)
{
    for (int64_t i = 0, size = oracle_place(&test->job, row).size; i < size; i++) {
        if (compare_winners(&got[i], &wanted[i]) != 0) {
            append(test, "row %" PRId64 ", entry %" PRId64 ":", row, i);
            append(test, " got index %" PRId64 ", bits 0x%" PRIx64 ", id %" PRId64, got[i].index,
                   got[i].value, got[i].id);
            append(test, "; expected index %" PRId64 ", bits 0x%" PRIx64 ", id %" PRId64, wanted[i].index,
                   wanted[i].value, wanted[i].id);
            return fail(test);
        }
    }
    return true;
}

/* The right winners are best first if each ties with the oracle's at the same position. */
static bool check_best_first(struct test_case *test, int64_t row, int64_t count)
{
    const gputopk_job *job = &test->job;
    for (int64_t i = 0; i < count; i++) {
        int64_t got = element_load_integer(job->indices, oracle_place(job, row).first + i, job->index_dtype);
        int64_t wanted = element_load_integer(test->expected.indices,
                                              oracle_place(&test->expected, row).first + i, job->index_dtype);
        if (!oracle_ties(job, row, got, wanted)) {
            append(test, "row %" PRId64 ", entry %" PRId64 ": index %" PRId64 " is out of order", row, i,
                   got);
            return fail(test);
        }
    }
    return true;
}

/* `got` and `wanted` are room for a row each. */
static bool check_row(struct test_case *test, int64_t row, struct winner *got, struct winner *wanted)
{
    const gputopk_job *job = &test->job;
    int64_t count = element_load_integer(test->expected.counts, row, job->index_dtype);
    if (job->counts && element_load_integer(job->counts, row, job->index_dtype) != count) {
        append(test, "row %" PRId64 ": got count %" PRId64 ", expected %" PRId64, row,
               element_load_integer(job->counts, row, job->index_dtype), count);
        return fail(test);
    }
    read_row(test, job, row, got);
    read_row(test, &test->expected, row, wanted);
    if (job->ordering == GPUTOPK_SORTED || job->ordering == GPUTOPK_UNSORTED) {
        qsort(got, (size_t)count, sizeof *got, compare_winners);
        qsort(wanted, (size_t)count, sizeof *wanted, compare_winners);
    }
    return check_winners(test, row, got, wanted) &&
           (job->ordering != GPUTOPK_SORTED || !job->indices || check_best_first(test, row, count));
}

static bool check_logsumexp(struct test_case *test, int64_t row)
{
    float got = test->job.logsumexp[row];
    float wanted = test->expected.logsumexp[row];
    if (isnan(got) ? isnan(wanted) : got == wanted && !signbit(got) == !signbit(wanted)) {
        return true;
    }
    append(test, "row %" PRId64 ": got logsumexp %a, expected %a", row, (double)got, (double)wanted);
    return fail(test);
}

static bool check_rows(struct test_case *test)
{
    int64_t room = test->job.out_offsets.data ? test->job.out_size : oracle_width(&test->job);
    struct winner *got = oracle_allocate(room, sizeof *got);
    struct winner *wanted = oracle_allocate(room, sizeof *wanted);
    bool holds = true;
    for (int64_t row = 0; holds && row < test->job.rows; row++) {
        holds = check_row(test, row, got, wanted) && (!test->job.logsumexp || check_logsumexp(test, row));
    }
    free(wanted);
    free(got);
    return holds;
}

static bool check(struct test_case *test)
{
    for (size_t i = 0; i < test->array_count; i++) {
        if (test->arrays[i].is_output && !check_guards(test, &test->arrays[i])) {
            return false;
        }
    }
    if (test->job.nan != GPUTOPK_NAN_RAISE) {
        return check_rows(test);
    }
    if (*test->job.nan_row != *test->expected.nan_row) {
        append(test, "got nan_row %" PRId64 ", expected %" PRId64, *test->job.nan_row,
               *test->expected.nan_row);
        return fail(test);
    }
    return *test->job.nan_row >= 0 || check_rows(test);
}

const char *case_check(struct test_case *test)
{
    test->text[0] = '\0';
    find_expected(test);
    return check(test) ? NULL : test->text;
}

void case_free(struct test_case *test)
{
    forget_expected(test);
    for (size_t i = 0; i < test->array_count; i++) {
        free(test->arrays[i].bytes);
    }
}
