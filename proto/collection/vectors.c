#include "proto/collection/reader.h"

#include <inttypes.h>

static bool read_row(const struct reader *reader, struct cursor *cursor, const struct vectors *vectors,
                     uint64_t row, float *elements)
{
    for (uint64_t i = 0; i < vectors->row_length; i++) {
        struct value item = cursor_next(cursor);
        if (!token_is_number(item.token)) {
            return REFUSE(reader->failure, "%s: item %" PRIu64 " of row %" PRIu64 " must be a number, got %s",
                          vectors->name, i, row, value_describe(&item).text);
        }
        elements[row * vectors->row_length + i] = token_to_float(item.token);
    }
    return true;
}

static bool read_rows(const struct reader *reader, struct cursor *cursor, const struct vectors *vectors,
                      float *elements)
{
    for (uint64_t row = 0; row < (uint64_t)vectors->count; row++) {
        struct value list = cursor_next(cursor);
        if (list.token.kind != TOKEN_LIST || list.token.size != vectors->row_length) {
            return REFUSE(reader->failure,
                          "%s: row %" PRIu64 " must be a list of %" PRIu64 ", as the first is, got %s",
                          vectors->name, row, vectors->row_length, value_describe(&list).text);
        }
        if (!read_row(reader, cursor, vectors, row, elements)) {
            return false;
        }
    }
    return true;
}

static bool read_plain(struct reader *reader, const struct value *list, struct vectors *vectors)
{
    if (vectors->dtype) {
        return REFUSE(reader->failure, "dtype: must be left out where %s is a list; it describes bytes",
                      vectors->name);
    }
    struct token first = list->token.size ? token_read(list->contents) : list->token;
    bool is_nested = first.kind == TOKEN_LIST;
    float *elements = reader_take(reader, 0);
    vectors->data = elements;
    vectors->dtype = GPUTOPK_FLOAT32;
    vectors->form = is_nested ? VECTORS_PLAIN_ROWS : VECTORS_PLAIN_ROW;
    vectors->count = is_nested ? (int64_t)list->token.size : 1;
    vectors->row_length = is_nested ? first.size : list->token.size;

    struct cursor cursor = {reader->message, list->contents};
    if (!(is_nested ? read_rows(reader, &cursor, vectors, elements)
                    : read_row(reader, &cursor, vectors, 0, elements))) {
        return false;
    }
    vectors->size = (uint64_t)vectors->count * vectors->row_length * sizeof *elements;
    reader_take(reader, vectors->size);
    return true;
}

bool read_vectors(struct reader *reader, const struct value *value, const struct reference_names *names,
                  struct vectors *vectors)
{
    *vectors = (struct vectors){.name = names->name, .dtype = vectors->dtype};
    if (value->token.kind == TOKEN_LIST) {
        return read_plain(reader, value, vectors);
    }
    if (value->token.kind != TOKEN_BYTES && value->token.kind != TOKEN_MAP) {
        return value_refuse(value, names->name, "bytes, a reference or a list of numbers", reader->failure);
    }
    if (!vectors->dtype) {
        return REFUSE(reader->failure, "dtype: is required where %s is bytes or a reference", names->name);
    }
    if (value->token.kind == TOKEN_BYTES) {
        vectors->size = value->token.size;
        vectors->data = value->is_diverted
                            ? value->contents
                            : memcpy(reader_take(reader, vectors->size), value->contents, vectors->size);
        return true;
    }
    bool is_read = reference_read(reader->message, value, names, gputopk_dtype_size(vectors->dtype),
                                  &vectors->reference, reader->failure);
    vectors->size = vectors->reference.size;
    return is_read;
}

bool vectors_bind(struct vectors *vectors, const struct region_view *region, struct failure *failure)
{
    if (!reference_check_bounds(&vectors->reference, vectors->name, region, failure)) {
        return false;
    }
    vectors->data = (const uint8_t *)region->base + vectors->reference.offset;
    return true;
}

bool vectors_fit(struct vectors *vectors, uint32_t dimension, struct failure *failure)
{
    if (vectors->form != VECTORS_BYTES) {
        return !vectors->count || vectors->row_length == dimension ||
               REFUSE(failure, "%s: a vector must have %" PRIu32 " numbers, the dimension, got %" PRIu64,
                      vectors->name, dimension, vectors->row_length);
    }
    size_t row_size = dimension * gputopk_dtype_size(vectors->dtype);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): bytes have a dtype, and a dimension is 1 or more
    vectors->count = (int64_t)(vectors->size / row_size);
    return vectors->size % row_size == 0 ||
           REFUSE(failure, "%s: must be a multiple of %zu bytes, which is %" PRIu32 " of %s, got %" PRIu64,
                  vectors->name, row_size, dimension, name_of(NAMES_DTYPE, vectors->dtype), vectors->size);
}

gputopk_status vectors_refuse_row(const char *name, int64_t row, uint32_t metric, uint32_t dtype,
                                  struct failure *failure)
{
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: row %" PRId64 " holds, as %s, %s", name, row,
                       name_of(NAMES_DTYPE, dtype),
                       metric == GPUTOPK_COSINE ? "a NaN, an infinity, or only zeros, which have no cosine"
                                                : "a NaN or an infinity");
}
