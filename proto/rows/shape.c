/* Data that come as bytes or a reference, cut into rows by `shape` and `row_stride`, or by `offsets`. */
#include "proto/rows/decoder.h"

#include <inttypes.h>

/* No machine holds more, and below it no size in the job can overflow. */
#define MAX_DATA_BYTES (UINT64_C(1) << 56)

struct extent {
    uint64_t rows;
    uint64_t n;
};

static bool count_elements(struct decoder *decoder, uint64_t *elements)
{
    const struct rows_request *request = decoder->request;
    size_t element_size = decoder->element_size;
    *elements = request->data_bytes / element_size;
    return request->data_bytes % element_size == 0 ||
           REFUSE(decoder->failure, "data: must be a multiple of %zu bytes for %s, got %" PRIu64,
                  element_size, name_of(NAMES_DTYPE, decoder->rows.dtype), request->data_bytes);
}

static bool check_offsets(const int64_t *offsets, uint64_t count, uint64_t elements, uint64_t *longest,
                          struct failure *failure)
{
    if (!count || offsets[0] != 0) {
        return REFUSE(failure, "offsets: must begin with 0, and have one more entry than there are rows");
    }
    for (uint64_t i = 1; i < count; i++) {
        if (offsets[i] < offsets[i - 1]) {
            return REFUSE(failure,
                          "offsets: must never fall, got %" PRId64 " after %" PRId64 " at item %" PRIu64,
                          offsets[i], offsets[i - 1], i);
        }
        uint64_t length = (uint64_t)(offsets[i] - offsets[i - 1]);
        *longest = length > *longest ? length : *longest;
    }
    return (uint64_t)offsets[count - 1] == elements ||
           REFUSE(failure, "offsets: must end at %" PRIu64 ", the elements in data, got %" PRId64, elements,
                  offsets[count - 1]);
}

static bool read_offsets(struct decoder *decoder, struct extent *extent)
{
    if (decoder_has(decoder, FIELD_SHAPE) || decoder->request->row_stride) {
        return REFUSE(decoder->failure,
                      "offsets: take the place of shape and row_stride, which must be left out");
    }
    const int64_t *offsets;
    uint64_t count;
    uint64_t elements;
    if (!count_elements(decoder, &elements) ||
        !decode_integers(decoder, decoder->method->offsets, &offsets, &count) ||
        !check_offsets(offsets, count, elements, &extent->n, decoder->failure)) {
        return false;
    }
    struct rows_request *request = decoder->request;
    extent->rows = count - 1;
    request->rank = 2;
    request->shape[0] = (int64_t)extent->rows;
    decoder->rows.offsets = offsets;
    decoder->rows.packed_size = (int64_t)elements;
    return true;
}

static bool read_shape(struct decoder *decoder, struct extent *extent)
{
    const struct value *shape = &decoder->values[FIELD_SHAPE];
    struct rows_request *request = decoder->request;
    if (!value_is_present(shape)) {
        request->rank = 1;
        extent->rows = 1;
        return count_elements(decoder, &extent->n);
    }
    if (shape->token.kind != TOKEN_LIST || shape->token.size < 1 || shape->token.size > PROTO_MAX_RANK) {
        return value_refuse(shape, "shape", "a list of 1 to 8 sizes", decoder->failure);
    }

    struct cursor cursor = {decoder->message, shape->contents};
    *extent = (struct extent){1, 1};
    for (; request->rank < shape->token.size; request->rank++) {
        struct value item = cursor_next(&cursor);
        struct token size = token_as_integer(item.token);
        if (size.kind != TOKEN_NATURAL || size.natural > INT64_MAX) {
            return REFUSE(decoder->failure, "shape: each size must be an integer from 0 to 2^63 - 1, got %s",
                          value_describe(&item).text);
        }
        *extent = (struct extent){saturating_multiply(extent->rows, extent->n), size.natural};
        request->shape[request->rank] = (int64_t)size.natural;
    }
    return true;
}

static bool check_data_size(struct decoder *decoder, struct extent extent, uint64_t stride)
{
    const struct rows_request *request = decoder->request;
    size_t element_size = decoder->element_size;
    uint64_t span = extent.rows ? saturating_add(saturating_multiply(extent.rows - 1, stride), extent.n) : 0;
    uint64_t least = saturating_multiply(span, element_size);
    uint64_t most = saturating_multiply(saturating_multiply(extent.rows, stride), element_size);
    uint64_t size = request->data_bytes;
    if (size >= least && size <= most) {
        return count_elements(decoder, &span);
    }
    const char *dtype = name_of(NAMES_DTYPE, decoder->rows.dtype);
    if (least == UINT64_MAX) {
        return REFUSE(decoder->failure, "data: has %" PRIu64 " bytes, but its shape needs 2^64 or more",
                      size);
    }
    if (least == most) {
        return REFUSE(decoder->failure, "data: has %" PRIu64 " bytes, but its shape needs %" PRIu64 " as %s",
                      size, least, dtype);
    }
    return REFUSE(decoder->failure,
                  "data: has %" PRIu64 " bytes, but its shape and row_stride need from %" PRIu64
                  " to %" PRIu64 " as %s",
                  size, least, most, dtype);
}

static bool read_strided(struct decoder *decoder, struct extent *extent)
{
    if (!read_shape(decoder, extent)) {
        return false;
    }
    uint64_t stride = decoder->request->row_stride ? decoder->request->row_stride : extent->n;
    if (stride < extent->n) {
        return REFUSE(decoder->failure,
                      "row_stride: must be the row's length, %" PRIu64 ", or more, got %" PRIu64, extent->n,
                      stride);
    }
    /* Only a second row makes the data's size bound the stride. */
    decoder->rows.stride = extent->rows > 1 ? (int64_t)decoder->request->row_stride : 0;
    return check_data_size(decoder, *extent, stride);
}

static bool check_limits(struct decoder *decoder, struct extent extent)
{
    if (extent.n > PROTO_MAX_ROW_ELEMENTS) {
        failure_set(decoder->failure, GPUTOPK_TOO_LARGE,
                    "data: a row may have at most 2^40 elements, got %" PRIu64, extent.n);
        return false;
    }
    if (decoder->request->data_bytes > MAX_DATA_BYTES) {
        failure_set(decoder->failure, GPUTOPK_TOO_LARGE, "data: may have at most 2^56 bytes");
        return false;
    }
    if (extent.n == 0 && extent.rows > PROTO_MAX_EMPTY_ROWS &&
        !decoder_has(decoder, decoder->method->offsets)) {
        failure_set(decoder->failure, GPUTOPK_TOO_LARGE,
                    "shape: may have at most 2^20 empty rows, got %" PRIu64, extent.rows);
        return false;
    }
    return true;
}

bool decode_typed_data(struct decoder *decoder)
{
    struct rows_request *request = decoder->request;
    size_t element_size = gputopk_dtype_size(decoder->rows.dtype);
    if (!element_size) {
        const char *wanted = decoder->method->schema->fields[FIELD_DTYPE].wanted;
        return REFUSE(decoder->failure, "dtype: is required unless data is a list, and must be %s",
                      wanted ? wanted : name_list(NAMES_DTYPE).text);
    }
    decoder->element_size = element_size;
    struct array data;
    if (!decode_bytes(decoder, FIELD_DATA, SLOT_DATA, element_size, &data)) {
        return false;
    }
    decoder->rows.data = data.bytes;
    request->data_bytes = data.size;

    struct extent extent = {0, 0};
    bool has_offsets = decoder_has(decoder, decoder->method->offsets);
    if (!(has_offsets ? read_offsets(decoder, &extent) : read_strided(decoder, &extent)) ||
        !check_limits(decoder, extent)) {
        return false;
    }
    decoder->rows.count = (int64_t)extent.rows;
    decoder->rows.n = (int64_t)extent.n;
    return true;
}
