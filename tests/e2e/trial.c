/* Draws a trial. Checking it is in trial_check.c. */
#include "tests/e2e/trial.h"

#include "proto/names.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <stdlib.h>
#include <string.h>

struct maker {
    struct trial *trial;
    gputopk_job *job;
    struct params *params;
    struct shelf *shelf;
    struct rng rng;
};

/* The kernels take more than the wire does, and clamp what the wire refuses. So a case is first tamed. */

static int64_t column_at(const gputopk_column *column, int64_t row)
{
    return element_load_integer(column->data, row, column->dtype);
}

/* Clamps an entry in place, and returns it. */
static int64_t clamp_entry(const gputopk_column *column, int64_t row, int64_t low, int64_t high)
{
    int64_t value = column_at(column, row);
    value = value < low ? low : value;
    value = value > high ? high : value;
    size_t size = column->dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    element_store((void *)column->data, row, size, (uint64_t)value);
    return value;
}

static void tame_offsets(gputopk_job *job)
{
    int64_t previous = clamp_entry(&job->offsets, 0, 0, 0);
    job->n = 0;
    for (int64_t row = 1; row <= job->rows; row++) {
        int64_t end =
            clamp_entry(&job->offsets, row, row == job->rows ? job->packed_size : previous, job->packed_size);
        job->n = end - previous > job->n ? end - previous : job->n;
        previous = end;
    }
}

static int64_t row_length(const gputopk_job *job, int64_t row)
{
    return job->offsets.data ? column_at(&job->offsets, row + 1) - column_at(&job->offsets, row) : job->n;
}

static void tame_columns(gputopk_job *job)
{
    int64_t greatest_k = 0;
    for (int64_t row = 0; row < job->rows; row++) {
        int64_t start = job->starts.data ? clamp_entry(&job->starts, row, 0, row_length(job, row)) : 0;
        if (job->lengths.data) {
            clamp_entry(&job->lengths, row, 0, row_length(job, row) - start);
        }
        int64_t k = job->ks.data ? clamp_entry(&job->ks, row, 0, job->k) : 0;
        greatest_k = k > greatest_k ? k : greatest_k;
        if (job->mask_rows.data) {
            clamp_entry(&job->mask_rows, row, -1, job->mask_count - 1);
        }
    }
    job->k = job->ks.data ? greatest_k : job->k;
}

/* Closes the gaps between rows of `width` items. */
static void close_gaps(const void *items, int64_t *stride, int64_t width, size_t item_size, int64_t rows)
{
    for (int64_t row = 1; *stride && row < rows; row++) {
        memmove((char *)items + (size_t)(row * width) * item_size,
                (const char *)items + (size_t)(row * *stride) * item_size, (size_t)width * item_size);
    }
    *stride = *stride ? width : 0;
}

static int64_t mask_words(const gputopk_job *job)
{
    return (job->n + 31) / 32;
}

static int64_t mask_count(const gputopk_job *job)
{
    if (job->mask_rows.data) {
        return job->mask_count;
    }
    return job->mask_stride ? job->rows : 1;
}

static void tame(gputopk_job *job, bool is_plain)
{
    if (job->offsets.data) {
        tame_offsets(job);
    }
    tame_columns(job);
    if (!job->rows) {
        job->mask = NULL;
        job->mask_rows.data = NULL;
        job->ids = NULL;
    }
    close_gaps(job->mask, &job->mask_stride, mask_words(job), sizeof *job->mask,
               job->mask ? mask_count(job) : 0);
    close_gaps(job->ids, &job->ids_stride, job->n, sizeof *job->ids, job->rows);
    if (is_plain) {
        close_gaps(job->data, &job->row_stride, job->n, gputopk_dtype_size(job->dtype), job->rows);
    }
    job->out_stride = job->out_size = 0;
    job->out_offsets.data = NULL;
}

/* Puts a reference to `size` bytes of the shelf in `params` and returns them, or else returns NULL. They
 * begin on any element, and guard bytes follow them. */
static unsigned char *shelve(struct maker *maker, struct params *params, const char *name, size_t size,
                             size_t item_size)
{
    struct shelf *shelf = maker->shelf;
    if (!shelf || rng_one_in(&maker->rng, 5)) {
        return NULL;
    }
    size_t offset = (shelf->used + 7) / 8 * 8 + (size_t)rng_between(&maker->rng, 0, 16) * item_size;
    if (offset + size + SHELF_GUARD_SIZE > shelf->end) {
        return NULL;
    }
    shelf->used = offset + size + SHELF_GUARD_SIZE;
    params_reference(params, name, shelf->region, offset, size);
    return memset(shelf->bytes + offset, CASE_GUARD, size + SHELF_GUARD_SIZE);
}

static void add_array(struct maker *maker, const char *name, const void *items, int64_t count,
                      size_t item_size)
{
    size_t size = (size_t)count * item_size;
    unsigned char *place = shelve(maker, maker->params, name, size, item_size);
    if (!place) {
        params_bytes(maker->params, name, items, size);
    } else if (size) {
        memcpy(place, items, size);
    }
}

static void add_column(struct maker *maker, const char *name, const gputopk_column *column, int64_t count)
{
    if (!column->data) {
        return;
    }
    int64_t *integers = oracle_allocate(count, sizeof *integers);
    for (int64_t i = 0; i < count; i++) {
        integers[i] = column_at(column, i);
    }
    if (rng_one_in(&maker->rng, 2)) {
        params_list(maker->params, name, integers, (size_t)count);
    } else {
        params_bytes(maker->params, name, integers, (size_t)count * sizeof *integers);
    }
    free(integers);
}

static void pack_number(msgpack_packer *packer, gputopk_number number)
{
    if (number.dtype == GPUTOPK_FLOAT64) {
        msgpack_pack_double(packer, number.as.f64);
    } else if (number.dtype == GPUTOPK_INT64) {
        msgpack_pack_int64(packer, number.as.i64);
    } else {
        msgpack_pack_uint64(packer, number.as.u64);
    }
}

static void add_plain_data(struct maker *maker)
{
    const gputopk_job *job = maker->job;
    msgpack_packer *packer = params_field(maker->params, "data");
    msgpack_pack_array(packer, (size_t)job->rows);
    for (int64_t row = 0, at = 0; row < job->rows; row++) {
        msgpack_pack_array(packer, (size_t)row_length(job, row));
        for (int64_t i = 0; i < row_length(job, row); i++) {
            pack_number(packer, (gputopk_number){job->dtype,
                                                 {.u64 = element_load(job->data, at++, sizeof(uint64_t))}});
        }
    }
}

static void add_typed_data(struct maker *maker)
{
    const gputopk_job *job = maker->job;
    int64_t stride = job->row_stride ? job->row_stride : job->n;
    int64_t span = job->rows ? (job->rows - 1) * stride + job->n : 0;
    add_array(maker, "data", job->data, job->offsets.data ? job->packed_size : span,
              gputopk_dtype_size(job->dtype));
    params_text(maker->params, "dtype", name_of(NAMES_DTYPE, job->dtype));
    params_int(maker->params, "row_stride", job->row_stride);
    add_column(maker, "offsets", &job->offsets, job->rows + 1);
    if (!job->offsets.data) {
        params_list(maker->params, "shape", (const int64_t[]){job->rows, job->n}, 2);
    }
}

static void add_rows(struct maker *maker)
{
    const gputopk_job *job = maker->job;
    add_column(maker, "starts", &job->starts, job->rows);
    add_column(maker, "lengths", &job->lengths, job->rows);
    add_column(maker, "k", &job->ks, job->rows);
    if (!job->ks.data) {
        params_int(maker->params, "k", job->k);
    }
    if (job->mask) {
        add_array(maker, "mask", job->mask, mask_words(job) * mask_count(job), sizeof *job->mask);
    }
    add_column(maker, "mask_rows", &job->mask_rows, job->rows);
    if (job->ids) {
        int64_t count = job->offsets.data ? job->packed_size : job->n * (job->ids_stride ? job->rows : 1);
        add_array(maker, "ids", job->ids, count, sizeof *job->ids);
    }
}

static void add_name(struct maker *maker, const char *name, enum name_set set, uint32_t value)
{
    if (value) {
        params_text(maker->params, name, name_of(set, value));
    }
}

static void add_flag(struct maker *maker, const char *name, bool is_set)
{
    if (is_set) {
        params_true(maker->params, name);
    }
}

static void add_options(struct maker *maker)
{
    const gputopk_job *job = maker->job;
    bool may_relax = job->tie_break == GPUTOPK_TIE_BREAK_UNSPECIFIED;
    add_name(maker, "determinism", NAMES_DETERMINISM,
             (uint32_t)rng_between(&maker->rng, 0, may_relax ? GPUTOPK_NOT_GUARANTEED : GPUTOPK_RUN_TO_RUN));
    add_name(maker, "tie_break", NAMES_TIE_BREAK, job->tie_break);
    add_name(maker, "output_ordering", NAMES_ORDERING, job->ordering);
    add_name(maker, "nan", NAMES_NAN, job->nan);
    add_name(maker, "index_dtype", NAMES_DTYPE, job->index_dtype);
    add_name(maker, "value_dtype", NAMES_DTYPE, job->value_dtype);
    add_name(maker, "pad", NAMES_PAD, job->pad);
    add_flag(maker, "packed", maker->trial->is_packed);
    add_flag(maker, "logsumexp", maker->trial->has_logsumexp);
    add_flag(maker, "smallest", job->smallest);
    add_flag(maker, "magnitude", job->magnitude);
    add_flag(maker, "indices_only", !maker->trial->has_values);
    params_real(maker->params, "value_scale", job->value_scale);
    params_text(maker->params, "backend", maker->trial->backend);
    if (job->threshold.dtype) {
        pack_number(params_field(maker->params, "threshold"), job->threshold);
    }
}

static void add_out(struct maker *maker)
{
    const gputopk_job *job = maker->job;
    struct trial *trial = maker->trial;
    size_t entries = (size_t)(job->rows * oracle_width(job));
    struct params out = {0};
    trial->out_indices =
        shelve(maker, &out, "indices", entries * oracle_index_size(job), oracle_index_size(job));
    if (trial->has_values) {
        trial->out_values =
            shelve(maker, &out, "values", entries * oracle_value_size(job), oracle_value_size(job));
    }
    if (out.count) {
        params_map(maker->params, "out", &out);
    }
}

void trial_make(struct trial *trial, uint64_t seed, struct case_spec spec, enum trial_form form,
                const char *backend, struct shelf *shelf)
{
    static const int plain_dtypes[] = {GPUTOPK_FLOAT64, GPUTOPK_INT64, GPUTOPK_UINT64};
    *trial = (struct trial){.backend = backend};
    struct maker maker = {trial, &trial->test.job, &trial->params, shelf, {~seed}};
    spec.dtype = form == TRIAL_PLAIN ? plain_dtypes[seed % 3] : spec.dtype;
    case_make_with_extras(&trial->test, seed, &spec);
    for (size_t i = 0; i < trial->test.array_count; i++) {
        trial->test.arrays[i].is_output = false; /* trial_check() brings its own */
    }
    trial->is_plain = form == TRIAL_PLAIN && maker.job->rows; /* no list stands for no rows */
    trial->is_packed = maker.job->out_offsets.data != NULL;
    trial->has_values = maker.job->values != NULL;
    trial->has_logsumexp = maker.job->logsumexp || (trial->is_plain && rng_one_in(&maker.rng, 4));
    tame(maker.job, trial->is_plain);

    if (trial->is_plain) {
        add_plain_data(&maker);
    } else {
        add_typed_data(&maker);
    }
    if (!trial->is_plain && !trial->is_packed) {
        add_out(&maker);
    }
    add_rows(&maker);
    add_options(&maker);
}

void trial_free(struct trial *trial)
{
    params_free(&trial->params);
    case_free(&trial->test);
}

struct case_spec trial_spec_within(uint64_t seed, int64_t elements)
{
    struct rng rng = {seed * 3 + 1};
    struct case_spec spec = case_spec_any();
    spec.n = rng_size(&rng, elements);
    int64_t most_rows = elements / (spec.n + 1);
    spec.rows = rng_one_in(&rng, 50) ? 0 : 1 + rng_size(&rng, most_rows < 300 ? most_rows : 300);
    return spec;
}
