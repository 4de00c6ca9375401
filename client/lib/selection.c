#include "client/lib/selection.h"

#include "proto/names.h"

#include <inttypes.h>

#define MASK_WORD_BITS 32

const char *array_name(enum array_slot slot)
{
    static const char *const names[ARRAY_SLOTS] = {"ks",   "offsets", "starts",  "lengths", "data",
                                                   "mask", "ids",     "indices", "values"};
    return names[slot];
}

static gputopk_status check_enumerations(const struct selection *selection, struct failure *failure)
{
    const gputopk_options *options = &selection->options;
    const struct {
        const char *field;
        enum name_set set;
        uint32_t value;
    } choices[] = {
        {"dtype", NAMES_DTYPE, selection->dtype},
        {"tie_break", NAMES_TIE_BREAK, options->tie_break},
        {"determinism", NAMES_DETERMINISM, options->determinism},
        {"ordering", NAMES_ORDERING, options->ordering},
        {"nan", NAMES_NAN, options->nan},
        {"backend", NAMES_BACKEND, options->backend},
        {"value_dtype", NAMES_DTYPE, options->value_dtype},
    };
    for (size_t i = 0; i < sizeof choices / sizeof choices[0]; i++) {
        bool is_default = i > 0 && choices[i].value == 0; /* dtype, the first, has no default */
        if (!is_default && !name_of(choices[i].set, choices[i].value)) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                               "%s: must be the constant for %s, got %" PRIu32, choices[i].field,
                               name_list(choices[i].set).text, choices[i].value);
        }
    }
    if (selection->index_dtype != GPUTOPK_INT64 && selection->index_dtype != GPUTOPK_INT32) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "index_dtype: must be GPUTOPK_INT64 or GPUTOPK_INT32");
    }
    /* A value without its dtype is a mistake, which must not pass for no threshold. */
    uint32_t threshold = options->threshold.dtype;
    if ((threshold || options->threshold.as.u64) && threshold != GPUTOPK_FLOAT64 &&
        threshold != GPUTOPK_INT64 && threshold != GPUTOPK_UINT64) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "threshold: its dtype must be GPUTOPK_FLOAT64, GPUTOPK_INT64 or GPUTOPK_UINT64");
    }
    return GPUTOPK_OK;
}

static gputopk_status check_sizes(const struct selection *selection, struct failure *failure)
{
    const gputopk_options *options = &selection->options;
    const struct {
        const char *field;
        int64_t value;
    } sizes[] = {{"rows", selection->rows}, {"n", selection->n}, {"k", selection->k}};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        if (sizes[i].value < 0) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must be 0 or more, got %" PRId64,
                               sizes[i].field, sizes[i].value);
        }
    }
    if (options->offsets && (options->row_stride || options->mask)) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: cannot be used with offsets",
                           options->mask ? "mask" : "row_stride");
    }
    if (options->row_stride != 0 && options->row_stride < selection->n) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "row_stride: must be n (%" PRId64 ") or more, got %" PRId64, selection->n,
                           options->row_stride);
    }
    if (options->values && options->indices_only) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "values: must be NULL with indices_only");
    }
    return GPUTOPK_OK;
}

/* Sizes an array of `rows * row + extra` elements, each `width` bytes. */
static gputopk_status size_array(struct selection *selection, enum array_slot slot, int64_t rows, int64_t row,
                                 int64_t extra, size_t width, struct failure *failure)
{
    ptrdiff_t size;
    if (__builtin_mul_overflow(rows, row, &size) || __builtin_add_overflow(size, extra, &size) ||
        __builtin_mul_overflow(size, width, &size)) {
        return failure_set(failure, GPUTOPK_TOO_LARGE, "%s: would be larger than any memory",
                           array_name(slot));
    }
    selection->arrays[slot].size = (size_t)size;
    return GPUTOPK_OK;
}

gputopk_status selection_init(struct selection *selection, const void *data, uint32_t dtype, int64_t rows,
                              int64_t n, int64_t k, struct failure *failure)
{
    const gputopk_options *options = &selection->options;
    selection->dtype = dtype;
    selection->rows = rows;
    selection->n = options->offsets ? 0 : n;
    selection->k = options->ks ? 0 : k;
    selection->index_dtype = options->index_dtype ? options->index_dtype : GPUTOPK_INT64;
    selection->value_dtype = options->value_dtype ? options->value_dtype : dtype;

    const void *addresses[ARRAY_SLOTS] = {options->ks,    options->offsets, options->starts, options->lengths,
                                          data,           options->mask,    options->ids,    options->indices,
                                          options->values};
    for (enum array_slot slot = 0; slot < ARRAY_SLOTS; slot++) {
        selection->arrays[slot] = (struct array){.address = addresses[slot], .host = addresses[slot]};
    }
    if (check_enumerations(selection, failure) || check_sizes(selection, failure)) {
        return failure->status;
    }
    for (enum array_slot slot = 0; slot < ARRAY_DATA; slot++) {
        if (addresses[slot] &&
            size_array(selection, slot, rows, 1, slot == ARRAY_OFFSETS, sizeof(int64_t), failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_packed(struct selection *selection, struct failure *failure)
{
    const int64_t *offsets = selection->arrays[ARRAY_OFFSETS].host;
    if (offsets[0] != 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "offsets: must start at 0, got %" PRId64,
                           offsets[0]);
    }
    for (int64_t row = 0; row < selection->rows; row++) {
        if (offsets[row + 1] < offsets[row]) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                               "offsets: must never fall, but row %" PRId64 " runs from %" PRId64
                               " to %" PRId64,
                               row, offsets[row], offsets[row + 1]);
        }
        int64_t length = offsets[row + 1] - offsets[row];
        selection->n = length > selection->n ? length : selection->n;
    }
    int64_t elements = offsets[selection->rows];
    if (size_array(selection, ARRAY_DATA, 1, elements, 0, gputopk_dtype_size(selection->dtype), failure) ||
        (selection->options.ids &&
         size_array(selection, ARRAY_IDS, 1, elements, 0, sizeof(int64_t), failure))) {
        return failure->status;
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_dense(struct selection *selection, struct failure *failure)
{
    const gputopk_options *options = &selection->options;
    int64_t rows = selection->rows;
    int64_t n = selection->n;
    int64_t stride = options->row_stride ? options->row_stride : n;
    int64_t words = n / MASK_WORD_BITS + (n % MASK_WORD_BITS != 0);
    size_t width = gputopk_dtype_size(selection->dtype);

    /* The last row's padding need not exist, so it is not read. */
    if ((rows > 0 && size_array(selection, ARRAY_DATA, rows - 1, stride, n, width, failure)) ||
        (options->mask && size_array(selection, ARRAY_MASK, options->mask_per_row ? rows : 1, words, 0,
                                     sizeof(uint32_t), failure)) ||
        (options->ids &&
         size_array(selection, ARRAY_IDS, options->ids_per_row ? rows : 1, n, 0, sizeof(int64_t), failure))) {
        return failure->status;
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_result(struct selection *selection, struct failure *failure)
{
    const int64_t *ks = selection->arrays[ARRAY_KS].host;
    int64_t k = selection->k;
    for (int64_t row = 0; ks && row < selection->rows; row++) {
        k = ks[row] > k ? ks[row] : k;
    }
    selection->result_k = k < selection->n ? k : selection->n;

    size_t index_width = gputopk_dtype_size(selection->index_dtype);
    size_t value_width = selection->options.indices_only ? 0 : gputopk_dtype_size(selection->value_dtype);
    if (size_array(selection, ARRAY_INDICES, selection->rows, selection->result_k, 0, index_width, failure) ||
        size_array(selection, ARRAY_VALUES, selection->rows, selection->result_k, 0, value_width, failure)) {
        return failure->status;
    }
    return GPUTOPK_OK;
}

gputopk_status selection_measure(struct selection *selection, struct failure *failure)
{
    gputopk_status status = (selection->options.offsets ? measure_packed : measure_dense)(selection, failure);
    if (status) {
        return status;
    }
    const struct array *data = &selection->arrays[ARRAY_DATA];
    if (!data->address && data->size > 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "data: must not be NULL");
    }
    return measure_result(selection, failure);
}
