#include "proto/rows/decoder.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "arrays are used as they come, which is little-endian");

static const struct reference_names slots[ROWS_SLOTS] = {
    [SLOT_DATA] = {REFERENCE_NAMES("data")},
    [SLOT_MASK] = {REFERENCE_NAMES("mask")},
    [SLOT_IDS] = {REFERENCE_NAMES("ids")},
    [SLOT_OUT_INDICES] = {REFERENCE_NAMES("out.indices")},
    [SLOT_OUT_VALUES] = {REFERENCE_NAMES("out.values")},
};

const char *rows_slot_name(enum rows_slot slot)
{
    return slots[slot].name;
}

void *decoder_take(struct decoder *decoder, size_t size)
{
    void *memory = decoder->workspace + decoder->request->workspace_used;
    decoder->request->workspace_used += round_to_alignment(size ? size : 1);
    return memory;
}

const void *decoder_payload(struct decoder *decoder, size_t field)
{
    const struct value *value = &decoder->values[field];
    if (value->is_diverted) {
        return value->contents;
    }
    return memcpy(decoder_take(decoder, value->token.size), value->contents, value->token.size);
}

bool decoder_check_whole(struct decoder *decoder, size_t field, uint64_t size, size_t element_size)
{
    return size % element_size == 0 ||
           REFUSE(decoder->failure, "%s: must be a multiple of %zu bytes, got %" PRIu64,
                  decoder_name(decoder, field), element_size, size);
}

bool decoder_check_count(struct decoder *decoder, size_t field, uint64_t count)
{
    return count == (uint64_t)decoder->rows.count ||
           REFUSE(decoder->failure, "%s: must have one entry for each row, %" PRId64 " in all, got %" PRIu64,
                  decoder_name(decoder, field), decoder->rows.count, count);
}

bool decode_reference(struct decoder *decoder, const struct value *map, enum rows_slot slot,
                      size_t element_size)
{
    decoder->request->has_references = true;
    return reference_read(decoder->message, map, &slots[slot], element_size,
                          &decoder->request->references[slot], decoder->failure);
}

bool decode_bytes(struct decoder *decoder, size_t field, enum rows_slot slot, size_t element_size,
                  struct array *array)
{
    const struct value *value = &decoder->values[field];
    if (value->token.kind == TOKEN_BYTES) {
        *array = (struct array){decoder_payload(decoder, field), value->token.size};
        return true;
    }
    if (value->token.kind != TOKEN_MAP) {
        return decoder_refuse(decoder, field, "bytes or a reference");
    }
    bool is_valid = decode_reference(decoder, value, slot, element_size);
    *array = (struct array){NULL, decoder->request->references[slot].size};
    return is_valid;
}

static bool read_list(struct decoder *decoder, size_t field, int64_t *integers)
{
    const struct value *list = &decoder->values[field];
    struct cursor cursor = {decoder->message, list->contents};
    for (uint64_t i = 0; i < list->token.size; i++) {
        struct value item = cursor_next(&cursor);
        struct token token = token_as_integer(item.token);
        if (token.kind == TOKEN_NEGATIVE) {
            integers[i] = token.negative;
        } else if (token.kind == TOKEN_NATURAL && token.natural <= INT64_MAX) {
            integers[i] = (int64_t)token.natural;
        } else if (token.kind == TOKEN_NATURAL && field == FIELD_K) {
            integers[i] = INT64_MAX; /* k has no upper limit */
        } else {
            return REFUSE(decoder->failure, "%s: item %" PRIu64 " must be an integer that fits int64, got %s",
                          decoder_name(decoder, field), i, value_describe(&item).text);
        }
    }
    return true;
}

bool decode_integers(struct decoder *decoder, size_t field, const int64_t **integers, uint64_t *count)
{
    const struct value *value = &decoder->values[field];
    if (value->token.kind == TOKEN_BYTES) {
        *integers = decoder_payload(decoder, field);
        *count = value->token.size / sizeof(int64_t);
        return decoder_check_whole(decoder, field, value->token.size, sizeof(int64_t));
    }
    if (value->token.kind != TOKEN_LIST) {
        return decoder_refuse(decoder, field, "a list of integers or bytes of int64");
    }
    int64_t *copy = decoder_take(decoder, value->token.size * sizeof *copy);
    *integers = copy;
    *count = value->token.size;
    return read_list(decoder, field, copy);
}

bool decode_column(struct decoder *decoder, size_t field, int64_t least, const int64_t **integers,
                   int64_t *greatest)
{
    uint64_t count;
    if (!decode_integers(decoder, field, integers, &count) || !decoder_check_count(decoder, field, count)) {
        return false;
    }
    *greatest = least;
    for (uint64_t row = 0; row < count; row++) {
        int64_t integer = (*integers)[row];
        if (integer < least) {
            return REFUSE(decoder->failure,
                          "%s: must be %" PRId64 " or more, got %" PRId64 " for row %" PRIu64,
                          decoder_name(decoder, field), least, integer, row);
        }
        *greatest = integer > *greatest ? integer : *greatest;
    }
    return true;
}
