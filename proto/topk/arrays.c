#include "proto/topk/decoder.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "arrays are used as they come, which is little-endian");

enum { REGION, OFFSET, SIZE, REFERENCE_FIELDS };

/* A slot's name, and those of its reference's fields. */
#define SLOT_NAMES(name)                                                                                     \
    {                                                                                                        \
        name,                                                                                                \
        {                                                                                                    \
            name ".region", name ".offset", name ".size"                                                     \
        }                                                                                                    \
    }
static const struct {
    const char *name;
    const char *fields[REFERENCE_FIELDS];
} slots[TOPK_SLOTS] = {
    [TOPK_DATA] = SLOT_NAMES("data"),
    [TOPK_MASK] = SLOT_NAMES("mask"),
    [TOPK_IDS] = SLOT_NAMES("ids"),
    [TOPK_OUT_INDICES] = SLOT_NAMES("out.indices"),
    [TOPK_OUT_VALUES] = SLOT_NAMES("out.values"),
};

const char *topk_slot_name(enum topk_slot slot)
{
    return slots[slot].name;
}

void *decoder_take(struct decoder *decoder, size_t size)
{
    void *memory = decoder->workspace + decoder->topk->workspace_used;
    decoder->topk->workspace_used += round_to_alignment(size ? size : 1);
    return memory;
}

static const void *aligned_payload(struct decoder *decoder, const struct value *value)
{
    if (value->is_diverted) {
        return value->contents;
    }
    return memcpy(decoder_take(decoder, value->token.size), value->contents, value->token.size);
}

bool decoder_check_whole(struct decoder *decoder, enum topk_field field, uint64_t size, size_t element_size)
{
    return size % element_size == 0 ||
           REFUSE(decoder->failure, "%s: must be a multiple of %zu bytes, got %" PRIu64,
                  topk_field_name(field), element_size, size);
}

bool decode_reference(struct decoder *decoder, const struct value *map, enum topk_slot slot,
                      size_t element_size)
{
    static const struct field fields[REFERENCE_FIELDS] = {FIELD("region"), FIELD("offset"), FIELD("size")};
    static const struct schema schema = {fields, REFERENCE_FIELDS, .is_flat = true};
    struct failure *failure = decoder->failure;
    if (map->token.kind != TOKEN_MAP) {
        return value_refuse(map, slots[slot].name, "a reference {region, offset, size}", failure);
    }

    struct reference *reference = &decoder->topk->references[slot];
    const char *const *names = slots[slot].fields;
    struct value values[REFERENCE_FIELDS];
    if (!value_read_fields(decoder->message, map, slots[slot].name, &schema, values, failure) ||
        !value_read_natural(&values[REGION], names[REGION], &reference->region, failure) ||
        !value_read_optional(&values[OFFSET], names[OFFSET], &reference->offset, failure) ||
        !value_read_natural(&values[SIZE], names[SIZE], &reference->size, failure)) {
        return false;
    }
    if (reference->offset % element_size) {
        return REFUSE(failure, "%s: must be a multiple of the element's %zu bytes, got %" PRIu64,
                      names[OFFSET], element_size, reference->offset);
    }
    reference->present = true;
    decoder->topk->has_references = true;
    return true;
}

bool decode_bytes(struct decoder *decoder, enum topk_field field, enum topk_slot slot, size_t element_size,
                  struct array *array)
{
    const struct value *value = &decoder->values[field];
    if (value->token.kind == TOKEN_BYTES) {
        *array = (struct array){aligned_payload(decoder, value), value->token.size};
        return true;
    }
    if (value->token.kind != TOKEN_MAP) {
        value_refuse(value, topk_field_name(field), "bytes or a reference", decoder->failure);
        return false;
    }
    bool is_valid = decode_reference(decoder, value, slot, element_size);
    *array = (struct array){NULL, decoder->topk->references[slot].size};
    return is_valid;
}

static bool read_list(struct decoder *decoder, enum topk_field field, int64_t *integers)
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
                          topk_field_name(field), i, value_describe(&item).text);
        }
    }
    return true;
}

bool decode_integers(struct decoder *decoder, enum topk_field field, const int64_t **integers,
                     uint64_t *count)
{
    const struct value *value = &decoder->values[field];
    if (value->token.kind == TOKEN_BYTES) {
        *integers = aligned_payload(decoder, value);
        *count = value->token.size / sizeof(int64_t);
        return decoder_check_whole(decoder, field, value->token.size, sizeof(int64_t));
    }
    if (value->token.kind != TOKEN_LIST) {
        value_refuse(value, topk_field_name(field), "a list of integers or bytes of int64", decoder->failure);
        return false;
    }
    int64_t *copy = decoder_take(decoder, value->token.size * sizeof *copy);
    *integers = copy;
    *count = value->token.size;
    return read_list(decoder, field, copy);
}
