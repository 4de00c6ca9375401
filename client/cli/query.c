#include "client/cli/query.h"

#include "client/cli/input/element.h"
#include "client/cli/notes.h"
#include "client/cli/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define MASK_WORD_BITS 32
#define NO_ID (-1)

static bool read_shape(const char *text, int64_t *rows, int64_t *n)
{
    if (text[0] != '@') {
        return shape_parse(text, rows, n) ||
               COMPLAIN("--shape", "must be ROWSxN, ROWS,N or N, each 1 or more");
    }
    struct integers shape;
    bool parsed = integers_parse("--shape", text, &shape);
    if (parsed && shape.count == 2) {
        *rows = shape.items[0];
        *n = shape.items[1];
    }
    free(shape.items);
    return parsed && ((*rows > 0 && *n > 0) || COMPLAIN("--shape", "must be ROWS,N with both 1 or more"));
}

static bool cut_by_shape(struct query *query, const char *text)
{
    int64_t rows = 0;
    int64_t n = 0;
    if (!read_shape(text, &rows, &n)) {
        return false;
    }
    query->rows = (size_t)rows;
    query->n = (size_t)n;

    size_t stride = query->options.row_stride ? (size_t)query->options.row_stride : query->n;
    if (stride < query->n) {
        return COMPLAIN("--row-stride", "must be at least the row's length, %zu", query->n);
    }
    /* The last row's padding may be absent. */
    size_t count = query->input.sheet.array.count;
    size_t padded = 0;
    if (__builtin_mul_overflow(query->rows, stride, &padded) || count > padded ||
        count < padded - (stride - query->n)) {
        return COMPLAIN("--shape", "%zu rows, %zu elements apart, do not match the input's %zu numbers",
                        query->rows, stride, count);
    }
    query->options.offsets = NULL;
    return true;
}

static bool cut_by_offsets(struct query *query, const char *list)
{
    if (!integers_parse("--offsets", list, &query->offsets)) {
        return false;
    }
    const int64_t *offsets = query->options.offsets = query->offsets.items;
    size_t count = query->input.sheet.array.count;
    if (query->offsets.count < 2 || offsets[0] != 0 || offsets[query->offsets.count - 1] != (int64_t)count) {
        return COMPLAIN("--offsets", "must run from 0 to the input's count of numbers, %zu", count);
    }
    query->rows = query->offsets.count - 1;
    query->n = 0;
    for (size_t row = 0; row < query->rows; row++) {
        if (offsets[row + 1] < offsets[row]) {
            return COMPLAIN("--offsets", "must never fall, but %" PRId64 " follows %" PRId64,
                            offsets[row + 1], offsets[row]);
        }
        size_t length = (size_t)(offsets[row + 1] - offsets[row]);
        query->n = length > query->n ? length : query->n;
    }
    return true;
}

static bool cut_rows(struct query *query, const struct settings *settings)
{
    const struct array *array = &query->input.sheet.array;
    query->rows = array->rows;
    query->n = array->n;
    query->options.offsets = array->offsets;
    query->recut = settings->shape || settings->offsets;
    return (!settings->shape || cut_by_shape(query, settings->shape)) &&
           (!settings->offsets || cut_by_offsets(query, settings->offsets));
}

static bool load_k(struct query *query, const char *list)
{
    if (!integers_parse("-k", list, &query->ks) || !integers_check_each("-k", &query->ks, query->rows)) {
        return false;
    }
    if (query->ks.count == 1) {
        query->k = query->ks.items[0];
    } else {
        query->options.ks = query->ks.items;
    }
    return true;
}

static bool load_window(const char *flag, const char *list, size_t rows, struct integers *integers)
{
    return !list || integers_parse_each(flag, list, rows, integers);
}

/* The elements in all rows, without padding. */
static size_t element_count(const struct query *query)
{
    return query->options.offsets ? query->input.sheet.array.count : query->rows * query->n;
}

static bool check_per_element(const struct query *query, const char *path, size_t count)
{
    if (query->options.offsets) {
        return count == element_count(query) ||
               COMPLAIN(file_name(path), "has %zu numbers, but the input has %zu", count,
                        element_count(query));
    }
    return count == query->n || count == element_count(query) ||
           COMPLAIN(file_name(path), "has %zu numbers, but the input has %zu in a row and %zu in all", count,
                    query->n, element_count(query));
}

static bool pack_mask(struct query *query, const char *path, const struct integers *flags)
{
    size_t words = (query->n + MASK_WORD_BITS - 1) / MASK_WORD_BITS;
    query->options.mask_per_row = flags->count != query->n;
    query->mask = calloc(words * (query->options.mask_per_row ? query->rows : 1) + 1, sizeof *query->mask);
    if (!query->mask) {
        return COMPLAIN(NULL, "out of memory");
    }
    for (size_t i = 0; query->n && i < flags->count; i++) {
        if (flags->items[i] != 0 && flags->items[i] != 1) {
            return COMPLAIN(file_name(path), "a mask holds only 0 and 1, but element %zu is %" PRId64, i,
                            flags->items[i]);
        }
        size_t bit = i / query->n * words * MASK_WORD_BITS + i % query->n;
        query->mask[bit / MASK_WORD_BITS] |= (uint32_t)flags->items[i] << bit % MASK_WORD_BITS;
    }
    return true;
}

static bool load_mask(struct query *query, const char *path)
{
    if (!path) {
        return true;
    }
    if (query->options.offsets) {
        return COMPLAIN("--mask",
                        "needs rows of one length; for others, give --ids with -1 for what cannot win");
    }
    struct integers flags;
    bool loaded = integers_load(path, &flags) && check_per_element(query, path, flags.count) &&
                  pack_mask(query, path, &flags);
    free(flags.items);
    return loaded;
}

/* Keeps the cells with no value from winning. An id of -1 does that for rows of any lengths, as no mask can.
 */
static bool exclude_missing(struct query *query)
{
    const bool *missing = query->input.sheet.missing;
    if (!missing) {
        return true;
    }
    struct integers ids;
    if (!integers_allocate(&ids, element_count(query))) {
        return false;
    }
    size_t padding = query->options.row_stride ? (size_t)query->options.row_stride - query->n : 0;
    for (size_t i = 0; query->n && i < ids.count; i++) {
        if (missing[i + i / query->n * padding]) {
            ids.items[i] = NO_ID;
        } else if (query->ids.count) {
            ids.items[i] = query->ids.items[i % query->ids.count];
        }
    }
    free(query->ids.items);
    query->ids = ids;
    return true;
}

static bool load_ids(struct query *query, const char *path)
{
    if (path && !(integers_load(path, &query->ids) && check_per_element(query, path, query->ids.count))) {
        return false;
    }
    return exclude_missing(query);
}

/* Sums of exponentials are over floats, and pass over what is -inf, though not what has no id. */
static bool prepare_logits(struct query *query, const char *path)
{
    struct sheet *sheet = &query->input.sheet;
    if (!numbers_make_floats(path, &query->input)) {
        return false;
    }
    for (size_t i = 0; sheet->missing && i < sheet->array.count; i++) {
        if (sheet->missing[i]) {
            element_set(sheet->array.storage, sheet->array.dtype, i,
                        (gputopk_number){GPUTOPK_FLOAT64, {-INFINITY}});
        }
    }
    return true;
}

static bool check_sample(const struct query *query, const char *path)
{
    return !query->options.offsets ||
           COMPLAIN(file_name(path), "its rows differ in length, which sample cannot take");
}

bool query_build(const struct settings *settings, struct query *query)
{
    *query = (struct query){.options = settings->options};
    const char *encoding = settings->dialect.encoding;
    if (!numbers_load(settings->path, &settings->dialect, &query->input)) {
        return false;
    }
    if (query->input.sheet.text) {
        notes_on_doubts(file_name(settings->path), &query->input.sheet, &settings->dialect);
    }
    bool built =
        (!(settings->is_sample || settings->options.logsumexp) || prepare_logits(query, settings->path)) &&
        cut_rows(query, settings) && (!settings->is_sample || check_sample(query, settings->path)) &&
        load_k(query, settings->k) &&
        load_window("--starts", settings->starts, query->rows, &query->starts) &&
        load_window("--lengths", settings->lengths, query->rows, &query->lengths) &&
        load_mask(query, settings->mask) && load_ids(query, settings->ids) &&
        labels_load(settings->labels, encoding, query->n, "elements in a row", &query->labels) &&
        labels_load(settings->row_labels, encoding, query->rows, "rows", &query->row_labels);

    gputopk_options *options = &query->options;
    options->starts = query->starts.items;
    options->lengths = query->lengths.items;
    options->mask = query->mask;
    options->ids = query->ids.items;
    options->ids_per_row = options->ids && !options->offsets && query->ids.count != query->n;
    options->timeout_ms = settings->connection.config.timeout_ms;
    return built;
}

void query_free(struct query *query)
{
    numbers_free(&query->input);
    free(query->ks.items);
    free(query->offsets.items);
    free(query->starts.items);
    free(query->lengths.items);
    free(query->ids.items);
    free(query->mask);
    lines_free(&query->labels);
    lines_free(&query->row_labels);
}
