/* Masks: one for all rows, one for each, or any number among which `mask_rows` chooses. */
#include "proto/rows/decoder.h"

#include <inttypes.h>

#define WORD_BITS 32

static bool share_out(struct decoder *decoder, uint64_t size, uint64_t one_size)
{
    struct rows *rows = &decoder->rows;
    uint64_t full_size = one_size * (uint64_t)rows->count;
    if (size != one_size && size != full_size) {
        return REFUSE(decoder->failure,
                      "mask: must have %" PRIu64 " bytes for all rows to share, or %" PRIu64
                      " for a row each, got %" PRIu64,
                      one_size, full_size, size);
    }
    rows->mask_stride = size == one_size ? 0 : (int64_t)(one_size / sizeof *rows->mask);
    return true;
}

static bool read_mask_rows(struct decoder *decoder, uint64_t size, uint64_t one_size)
{
    if (one_size ? size % one_size : size) {
        return REFUSE(decoder->failure, "mask: must be whole masks of %" PRIu64 " bytes each, got %" PRIu64,
                      one_size, size);
    }
    const int64_t *choices;
    int64_t greatest;
    if (!decode_column(decoder, decoder->method->mask_rows, -1, &choices, &greatest)) {
        return false;
    }
    int64_t count = one_size ? (int64_t)(size / one_size) : 0;
    if (one_size && greatest >= count) {
        return REFUSE(decoder->failure,
                      "mask_rows: must be below %" PRId64 ", the number of rows in mask, got %" PRId64, count,
                      greatest);
    }
    if (count) {
        decoder->rows.mask_rows = choices;
        decoder->rows.mask_count = greatest < 0 ? 1 : greatest + 1; /* later masks need not go to a GPU */
    }
    return true;
}

bool decode_masks(struct decoder *decoder)
{
    const struct rows_method *method = decoder->method;
    struct rows *rows = &decoder->rows;
    if (!decoder_has(decoder, method->mask)) {
        return !decoder_has(decoder, method->mask_rows) ||
               REFUSE(decoder->failure, "mask_rows: needs mask, among whose rows it chooses");
    }
    if (rows->offsets) {
        return REFUSE(decoder->failure, "mask: cannot go with offsets, or with rows of differing length");
    }
    struct array mask;
    if (!decode_bytes(decoder, method->mask, SLOT_MASK, sizeof *rows->mask, &mask)) {
        return false;
    }
    rows->mask = mask.size ? mask.bytes : NULL;
    uint64_t one_size = (uint64_t)(rows->n + WORD_BITS - 1) / WORD_BITS * sizeof *rows->mask;
    return decoder_has(decoder, method->mask_rows) ? read_mask_rows(decoder, mask.size, one_size)
                                                   : share_out(decoder, mask.size, one_size);
}
