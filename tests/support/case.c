/* Draws a case. Checking it is in check.c. */
#include "tests/support/case.h"

#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DRAWN_ELEMENTS = 100000, MAX_DRAWN_ROWS = 300 };

#define FIELD(field) #field, offsetof(gputopk_job, field)

struct maker {
    struct test_case *test;
    gputopk_job *job;
    struct rng rng;
    int64_t rarity; /* each option is set once in so many times; 0 for never */
    bool has_extras;
};

static bool wants_option(struct maker *maker)
{
    return maker->rarity && rng_one_in(&maker->rng, maker->rarity);
}

static bool wants_extra(struct maker *maker)
{
    return maker->has_extras && wants_option(maker);
}

static bool is_output(size_t slot)
{
    return (slot >= offsetof(gputopk_job, indices) && slot <= offsetof(gputopk_job, nan_row)) ||
           slot == offsetof(gputopk_job, logsumexp);
}

/* Adds an array of guard bytes to the case and its job. */
static void *add_array(struct maker *maker, const char *name, size_t slot, int64_t count, size_t item_size)
{
    struct case_array *array = &maker->test->arrays[maker->test->array_count++];
    size_t lead =
        count && rng_one_in(&maker->rng, 2) ? 0 : (size_t)rng_between(&maker->rng, 1, 17) * item_size;
    size_t size = lead + (size_t)count * item_size;
    void *bytes = NULL;
    if (posix_memalign(&bytes, 256, size)) {
        abort();
    }
    memset(bytes, CASE_GUARD, size);
    *array = (struct case_array){name, slot, bytes, size, lead, is_output(slot)};
    case_bind(maker->job, array, bytes);
    return array->bytes + lead;
}

/* The entries in `rows` rows of `width`, without padding after the last. */
static int64_t span(int64_t rows, int64_t stride, int64_t width)
{
    return rows ? (rows - 1) * stride + width : 0;
}

static int64_t padded(struct maker *maker, int64_t width)
{
    return width + (rng_one_in(&maker->rng, 2) ? 0 : rng_between(&maker->rng, 1, 9));
}

static uint32_t draw_index_dtype(struct maker *maker)
{
    static const uint32_t dtypes[] = {GPUTOPK_DTYPE_NONE, GPUTOPK_INT64, GPUTOPK_INT32, GPUTOPK_INT32};
    return dtypes[rng_between(&maker->rng, 0, 3)];
}

/* Adds a column of `values`. In some columns, some of them are replaced by values that must be clamped. */
static void add_column(struct maker *maker, const char *name, size_t slot, const int64_t *values,
                       int64_t count)
{
    gputopk_column *column = (gputopk_column *)((char *)maker->job + slot);
    column->dtype = draw_index_dtype(maker);
    size_t size = column->dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    void *entries = add_array(maker, name, slot, count, size);
    int64_t greatest = column->dtype == GPUTOPK_INT32 ? INT32_MAX : INT64_MAX;
    bool has_wild = rng_one_in(&maker->rng, 4);
    for (int64_t i = 0; i < count; i++) {
        const int64_t wild[] = {values[i], values[i], -1, -greatest - 1, greatest, values[i] + maker->job->n};
        element_store(entries, i, size, (uint64_t)wild[has_wild ? rng_between(&maker->rng, 0, 5) : 0]);
    }
}

/* From 0..high: often one of the ends, and otherwise small or uniform. */
static int64_t draw_up_to(struct maker *maker, int64_t high)
{
    int64_t kind = rng_between(&maker->rng, 0, 9);
    if (kind < 3) {
        return kind ? high : 0;
    }
    return kind < 7 ? rng_size(&maker->rng, high) : rng_between(&maker->rng, 0, high);
}

static void draw_sizes(struct maker *maker, const struct case_spec *spec)
{
    gputopk_job *job = maker->job;
    struct rng *rng = &maker->rng;
    job->n = spec->n;
    if (spec->n == CASE_ANY) {
        job->n = rng_size(rng, MAX_DRAWN_ELEMENTS / (spec->rows > 1 ? spec->rows : 1));
    }
    job->rows = spec->rows;
    if (spec->rows == CASE_ANY) {
        int64_t most = MAX_DRAWN_ELEMENTS / (job->n + 1);
        job->rows =
            rng_one_in(rng, 50) ? 0 : 1 + rng_size(rng, most < MAX_DRAWN_ROWS ? most : MAX_DRAWN_ROWS);
    }
    job->k = spec->k;
    if (spec->k == CASE_ANY) {
        job->k = rng_one_in(rng, 2) ? 1 + rng_size(rng, job->n) : draw_up_to(maker, job->n + 2);
    }
}

static void add_packed_rows(struct maker *maker)
{
    gputopk_job *job = maker->job;
    int64_t *offsets = oracle_allocate(job->rows + 1, sizeof *offsets);
    for (int64_t row = 0; row < job->rows; row++) {
        offsets[row + 1] = offsets[row] + draw_up_to(maker, job->n);
    }
    job->packed_size = offsets[job->rows];
    add_column(maker, FIELD(offsets), offsets, job->rows + 1);
    if (job->packed_size) {
        size_t size = gputopk_dtype_size(job->dtype);
        char *data = add_array(maker, FIELD(data), job->packed_size, size);
        for (int64_t row = 0; row < job->rows; row++) {
            pattern_fill(data + (size_t)offsets[row] * size, offsets[row + 1] - offsets[row], job->dtype,
                         maker->test->pattern, &maker->rng);
        }
    }
    free(offsets);
}

static void add_strided_rows(struct maker *maker)
{
    gputopk_job *job = maker->job;
    job->row_stride = wants_option(maker) ? padded(maker, job->n) : 0;
    int64_t stride = job->row_stride ? job->row_stride : job->n;
    size_t size = gputopk_dtype_size(job->dtype);
    int64_t count = span(job->rows, stride, job->n);
    char *data = add_array(maker, FIELD(data), count, size);
    if (stride > job->n) { /* padding that would win if it were read */
        pattern_fill(data, count, job->dtype, PATTERN_SPECIALS, &maker->rng);
    }
    for (int64_t row = 0; row < job->rows; row++) {
        pattern_fill(data + (size_t)(row * stride) * size, job->n, job->dtype, maker->test->pattern,
                     &maker->rng);
    }
}

static void maybe_add_column(struct maker *maker, const char *name, size_t slot, int64_t high)
{
    if (!wants_option(maker)) {
        return;
    }
    int64_t *values = oracle_allocate(maker->job->rows, sizeof *values);
    for (int64_t row = 0; row < maker->job->rows; row++) {
        values[row] = draw_up_to(maker, high);
    }
    add_column(maker, name, slot, values, maker->job->rows);
    free(values);
}

/* How many elements in a thousand a mask or the labels allow. */
static int64_t draw_density(struct maker *maker)
{
    static const int64_t densities[] = {0, 10, 10, 500, 500, 500, 990, 990, 1000};
    return densities[rng_between(&maker->rng, 0, 8)];
}

static void add_mask_rows(struct maker *maker)
{
    gputopk_job *job = maker->job;
    job->mask_count = rng_between(&maker->rng, 1, job->rows + 2);
    int64_t *numbers = oracle_allocate(job->rows, sizeof *numbers);
    for (int64_t row = 0; row < job->rows; row++) {
        numbers[row] = draw_up_to(maker, job->mask_count) - 1;
    }
    add_column(maker, FIELD(mask_rows), numbers, job->rows);
    free(numbers);
}

static void add_mask(struct maker *maker)
{
    gputopk_job *job = maker->job;
    int64_t words = (job->n + 31) / 32;
    job->mask_stride = rng_one_in(&maker->rng, 2) ? padded(maker, words) : 0;
    int64_t count = span(job->rows, job->mask_stride, words);
    if (maker->has_extras && rng_one_in(&maker->rng, 2)) {
        add_mask_rows(maker);
        count = span(job->mask_count, job->mask_stride ? job->mask_stride : words, words);
    }
    uint32_t *mask = add_array(maker, FIELD(mask), count, sizeof *mask);
    int64_t density = draw_density(maker);
    for (int64_t word = 0; word < count; word++) {
        mask[word] = 0;
        for (int bit = 0; bit < 32; bit++) {
            mask[word] |= (uint32_t)(rng_between(&maker->rng, 0, 999) < density) << bit;
        }
    }
}

static void add_ids(struct maker *maker)
{
    gputopk_job *job = maker->job;
    job->ids_stride = !job->offsets.data && rng_one_in(&maker->rng, 2) ? padded(maker, job->n) : 0;
    int64_t count = job->offsets.data ? job->packed_size : span(job->rows, job->ids_stride, job->n);
    int64_t *ids = add_array(maker, FIELD(ids), count, sizeof *ids);
    int64_t density = draw_density(maker);
    for (int64_t i = 0; i < count; i++) {
        ids[i] = rng_between(&maker->rng, 0, 999) < density ? (int64_t)rng_next(&maker->rng) : -1;
    }
}

/* The value of some element, or a number that lies at the edge of some dtype. */
static long double draw_near_threshold(struct maker *maker)
{
    static const double edges[] = {0,      -0.0,  0.7,      -0.5,      1e-50, 0x1p63,
                                   0x1p64, 1e300, INFINITY, -INFINITY, -129};
    const gputopk_job *job = maker->job;
    int64_t count = job->offsets.data ? job->packed_size : span(job->rows, 0, job->n);
    if (!count || rng_one_in(&maker->rng, 4)) {
        return edges[rng_between(&maker->rng, 0, sizeof edges / sizeof edges[0] - 1)];
    }
    int64_t index = rng_between(&maker->rng, 0, count - 1);
    long double value =
        element_value(element_load(job->data, index, gputopk_dtype_size(job->dtype)), job->dtype);
    const long double near[] = {value,     value,      value * (1 + 0x1p-30), value * (1 - 0x1p-20),
                                value + 1, value - 0.5};
    return isnan(value) ? 0 : near[rng_between(&maker->rng, 0, 5)];
}

static void draw_threshold(struct maker *maker)
{
    gputopk_number *threshold = &maker->job->threshold;
    long double value = draw_near_threshold(maker);
    value = maker->job->magnitude ? fabsl(value) : value;
    int64_t kind = rng_between(&maker->rng, 0, 3);
    if (kind == 0 && value >= 0 && value < 0x1p64) {
        *threshold = (gputopk_number){GPUTOPK_UINT64, {.u64 = (uint64_t)value}};
    } else if (kind == 1 && value >= -0x1p63 && value < 0x1p63) {
        *threshold = (gputopk_number){GPUTOPK_INT64, {.i64 = (int64_t)value}};
    } else {
        *threshold = (gputopk_number){GPUTOPK_FLOAT64, {.f64 = (double)value}};
    }
}

static void draw_cast(struct maker *maker)
{
    static const double scales[] = {0, 0, 1, -1, 0.1, 127, 1e9, -3e18, 1e-300};
    int64_t dtype = rng_between(&maker->rng, GPUTOPK_INT8 - 2, GPUTOPK_UINT64);
    if (dtype < GPUTOPK_INT8) {
        dtype = dtype == GPUTOPK_INT8 - 1 ? GPUTOPK_FLOAT64 : GPUTOPK_FLOAT32;
    }
    maker->job->value_dtype = (uint32_t)dtype;
    maker->job->value_scale = scales[rng_between(&maker->rng, 0, sizeof scales / sizeof scales[0] - 1)];
}

static void draw_selection(struct maker *maker)
{
    gputopk_job *job = maker->job;
    struct rng *rng = &maker->rng;
    job->smallest = rng_one_in(rng, 2);
    job->tie_break = (uint32_t)rng_between(rng, 0, GPUTOPK_TIE_BREAK_UNSPECIFIED);
    job->tie_break = rng_one_in(rng, 4) ? GPUTOPK_PREFER_LARGER_INDEX : job->tie_break;
    job->ordering = rng_one_in(rng, 4) ? 0 : (uint32_t)rng_between(rng, 0, GPUTOPK_BY_INDEX);
    job->magnitude = wants_option(maker);
    if (wants_option(maker)) {
        job->nan = rng_one_in(rng, 2) ? GPUTOPK_NAN_OMIT : GPUTOPK_NAN_RAISE;
    }
    if (wants_extra(maker)) {
        job->nan = GPUTOPK_NAN_LAST;
    }
    maybe_add_column(maker, FIELD(starts), job->n / 2);
    maybe_add_column(maker, FIELD(lengths), job->n);
    maybe_add_column(maker, FIELD(ks), job->k);
    if (!job->offsets.data && wants_option(maker)) {
        add_mask(maker);
    }
    if (wants_option(maker)) {
        add_ids(maker);
    }
    if (wants_option(maker)) {
        draw_threshold(maker);
    }
}

static bool wants_output(struct maker *maker)
{
    return !maker->rarity || !rng_one_in(&maker->rng, 6);
}

/* Rows get more room than they need or less. The first may begin, and the last end, on either side of the
 * arrays' ends. */
static void add_out_offsets(struct maker *maker)
{
    gputopk_job *job = maker->job;
    job->out_offsets.dtype = draw_index_dtype(maker);
    size_t size = job->out_offsets.dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    void *offsets = add_array(maker, FIELD(out_offsets), job->rows + 1, size);
    int64_t offset = rng_between(&maker->rng, -2, 2);
    for (int64_t row = 0; row <= job->rows; row++) {
        element_store(offsets, row, size, (uint64_t)offset);
        offset +=
            row < job->rows ? draw_up_to(maker, oracle_width(job) + 2) : rng_between(&maker->rng, -2, 2);
    }
    job->out_size = offset > 0 ? offset : 0;
}

static void add_outputs(struct maker *maker)
{
    gputopk_job *job = maker->job;
    job->index_dtype = draw_index_dtype(maker);
    if (wants_option(maker)) {
        draw_cast(maker);
    }
    if (wants_extra(maker) && !job->magnitude && job->value_scale >= 0) {
        job->pad = GPUTOPK_PAD_WORST;
    }
    if (wants_extra(maker) && job->dtype <= GPUTOPK_FLOAT64) {
        add_array(maker, FIELD(logsumexp), job->rows, sizeof *job->logsumexp);
    }
    if (wants_extra(maker)) {
        add_out_offsets(maker);
    } else if (wants_option(maker)) {
        job->out_stride = padded(maker, oracle_width(job));
    }
    int64_t count = oracle_entries(job);
    if (wants_output(maker) || job->ordering == GPUTOPK_SORTED) { /* whose order is checked by index */
        add_array(maker, FIELD(indices), count, oracle_index_size(job));
    }
    if (wants_output(maker)) {
        add_array(maker, FIELD(values), count, oracle_value_size(job));
    }
    if (job->ids && wants_output(maker)) {
        add_array(maker, FIELD(winner_ids), count, sizeof *job->winner_ids);
    }
    if (wants_output(maker)) {
        add_array(maker, FIELD(counts), job->rows, oracle_index_size(job));
    }
    if (job->nan == GPUTOPK_NAN_RAISE) {
        add_array(maker, FIELD(nan_row), 1, sizeof *job->nan_row);
    }
}

struct case_spec case_spec_any(void)
{
    return (struct case_spec){CASE_ANY, CASE_ANY, CASE_ANY, CASE_ANY, CASE_ANY, CASE_ANY};
}

static int fixed_or_drawn(struct maker *maker, int fixed, int low, int high)
{
    return fixed == CASE_ANY ? (int)rng_between(&maker->rng, low, high) : fixed;
}

static void make(struct test_case *test, uint64_t seed, const struct case_spec *spec, bool has_extras)
{
    memset(test, 0, sizeof *test);
    test->seed = seed;
    struct maker maker = {.test = test, .job = &test->job, .rng = {seed}, .has_extras = has_extras};
    test->job.dtype = (uint32_t)fixed_or_drawn(&maker, spec->dtype, GPUTOPK_FLOAT16, GPUTOPK_UINT64);
    test->pattern = (enum pattern)fixed_or_drawn(&maker, spec->pattern, 0, PATTERN_COUNT - 1);
    maker.rarity = fixed_or_drawn(&maker, spec->options, 0, 2) ? rng_between(&maker.rng, 2, 6) : 0;
    draw_sizes(&maker, spec);
    if (wants_option(&maker)) {
        add_packed_rows(&maker);
    } else {
        add_strided_rows(&maker);
    }
    draw_selection(&maker);
    add_outputs(&maker);
}

void case_make(struct test_case *test, uint64_t seed, const struct case_spec *spec)
{
    make(test, seed, spec, false);
}

void case_make_with_extras(struct test_case *test, uint64_t seed, const struct case_spec *spec)
{
    make(test, seed, spec, true);
}

void case_bind(gputopk_job *job, const struct case_array *array, void *mirror)
{
    void *pointer = (char *)mirror + array->lead;
    memcpy((char *)job + array->slot, &pointer, sizeof pointer);
}

void case_reset(struct test_case *test)
{
    for (size_t i = 0; i < test->array_count; i++) {
        if (test->arrays[i].is_output) {
            memset(test->arrays[i].bytes, CASE_GUARD, test->arrays[i].size);
        }
    }
}
