/* Where the result goes, and whether its reply can be sent.
 *
 * A result that is sent without padding, being packed or plain, gives each row room for just the winners that
 * it can have. If that differs from row to row, the job's `out_offsets` lie in the result's memory too. */
#include "proto/topk/decoder.h"

#include <inttypes.h>

/* Closing up so many packed winners takes about as long as encoding one number. */
#define MOVES_PER_NUMBER 8

static uint64_t padded_entries(const gputopk_job *job)
{
    return saturating_multiply((uint64_t)job->rows, (uint64_t)job->k);
}

static bool is_padded(const struct topk *topk)
{
    return !topk->packed && topk->base.form == FORM_BYTES;
}

static size_t out_offsets_count(const struct topk *topk)
{
    bool rows_are_alike =
        is_padded(topk) || topk->base.parts[PART_INDICES].count == padded_entries(&topk->job);
    return rows_are_alike ? 0 : (size_t)topk->job.rows + 1;
}

static bool sums_integers(const struct topk *topk)
{
    return topk->base.logsumexp && !(LOGIT_DTYPES & BIT(topk->job.dtype));
}

static size_t rounded_count(const struct topk *topk)
{
    return sums_integers(topk) ? topk->base.data_bytes / sizeof(int64_t) : 0;
}

static void describe_parts(const struct decoder *decoder, struct topk *topk, uint64_t winners)
{
    const gputopk_job *job = &topk->job;
    struct result_array *parts = topk->base.parts;
    uint64_t entries = is_padded(topk) ? padded_entries(job) : winners;
    parts[PART_INDICES] = (struct result_array){job->index_dtype, .count = entries};
    parts[PART_COUNTS] = (struct result_array){job->index_dtype, .count = (uint64_t)job->rows};
    topk->value_dtype = job->value_dtype ? job->value_dtype : job->dtype;
    if (!topk->indices_only) {
        parts[PART_VALUES] = (struct result_array){topk->value_dtype, .count = entries};
    }
    if (decoder_has(decoder, FIELD_IDS)) {
        parts[PART_IDS] = (struct result_array){GPUTOPK_INT64, .count = entries};
    }
    if (topk->base.logsumexp) {
        parts[PART_LOGSUMEXP] = (struct result_array){GPUTOPK_FLOAT32, .count = (uint64_t)job->rows};
    }
}

/* Moves a part of the result out of the reply, to the reference that `value` is. */
static bool read_out_part(struct decoder *decoder, const struct topk *topk, const struct value *value,
                          enum rows_slot slot, struct result_array *part)
{
    if (!value_is_present(value)) {
        return true;
    }
    if (topk->base.form != FORM_BYTES) {
        return REFUSE(decoder->failure, "out: must be left out where data is a list");
    }
    if (topk->packed) {
        return REFUSE(decoder->failure, "out: cannot go with packed, whose size is not known beforehand");
    }
    if (!part->dtype) {
        return REFUSE(decoder->failure, "%s: must be left out with indices_only", rows_slot_name(slot));
    }
    if (!decode_reference(decoder, value, slot, gputopk_dtype_size(part->dtype))) {
        return false;
    }
    uint64_t size = topk->base.references[slot].size;
    if (size != result_array_size(part)) {
        return REFUSE(decoder->failure, "%s: must have exactly the result's %" PRIu64 " bytes, got %" PRIu64,
                      rows_slot_name(slot), result_array_size(part), size);
    }
    *part = (struct result_array){0};
    return true;
}

static bool read_out(struct decoder *decoder, struct topk *topk)
{
    enum { INDICES, VALUES, COUNT };
    static const struct field fields[COUNT] = {FIELD("indices"), FIELD("values")};
    static const struct schema schema = {fields, COUNT, .is_flat = false};
    const struct value *out = &decoder->values[FIELD_OUT];
    if (out->token.kind != TOKEN_MAP) {
        return decoder_refuse(decoder, FIELD_OUT, "a map {indices: reference, values: reference}");
    }
    struct value values[COUNT];
    struct result_array *parts = topk->base.parts;
    return value_read_fields(decoder->message, out, "out", &schema, values, decoder->failure) &&
           read_out_part(decoder, topk, &values[INDICES], SLOT_OUT_INDICES, &parts[PART_INDICES]) &&
           read_out_part(decoder, topk, &values[VALUES], SLOT_OUT_VALUES, &parts[PART_VALUES]);
}

static bool size_plain_reply(struct decoder *decoder, const struct topk *topk, uint64_t winners,
                             uint64_t max_reply_bytes)
{
    uint64_t rows = (uint64_t)topk->job.rows;
    uint64_t wide_arrays = (uint64_t)!topk->indices_only + decoder_has(decoder, FIELD_IDS);
    uint64_t sums = topk->base.logsumexp ? rows : 0;
    uint64_t winner_size = plain_index_size(topk->job.n) + wide_arrays * TOKEN_MAX_HEAD_SIZE;
    uint64_t row_size = (2 + wide_arrays) * plain_index_size(topk->job.k);
    return decoder_size_plain_reply(decoder, (1 + wide_arrays) * winners + rows + sums,
                                    winners * winner_size + rows * row_size + sums * TOKEN_MAX_HEAD_SIZE,
                                    max_reply_bytes);
}

bool topk_decode_result(struct decoder *decoder, struct topk *topk, uint64_t winners,
                        uint64_t max_reply_bytes)
{
    struct rows_request *request = &topk->base;
    if (topk->job.index_dtype == GPUTOPK_INT32 && topk->job.n > INT32_MAX) {
        return REFUSE(decoder->failure,
                      "index_dtype: must be int64 for rows of over 2^31 - 1 elements, got int32");
    }
    request->shape[request->rank - 1] = topk->job.k;
    request->encoded_numbers = topk->packed ? (uint64_t)topk->job.rows + winners / MOVES_PER_NUMBER : 0;
    describe_parts(decoder, topk, winners);
    request->placed_numbers = out_offsets_count(topk) + rounded_count(topk);
    size_t spare_size = out_offsets_count(topk) * sizeof(int64_t) + rounded_count(topk) * sizeof(float);
    return (!decoder_has(decoder, FIELD_OUT) || read_out(decoder, topk)) &&
           (request->form == FORM_BYTES || size_plain_reply(decoder, topk, winners, max_reply_bytes)) &&
           decoder_size_result(decoder, max_reply_bytes, spare_size);
}

static void write_out_offsets(gputopk_job *job, int64_t *offsets)
{
    offsets[0] = 0;
    for (int64_t row = 0; row < job->rows; row++) {
        offsets[row + 1] = offsets[row] + topk_most_winners(job, row);
    }
    job->out_offsets.data = offsets;
    job->out_size = offsets[job->rows];
}

/* By way of float64, as a sample request's plain integers go. */
static void round_integers(const gputopk_job *job, size_t count, float *rounded)
{
    for (size_t i = 0; i < count; i++) {
        rounded[i] = (float)(job->dtype == GPUTOPK_INT64 ? (double)((const int64_t *)job->data)[i]
                                                         : (double)((const uint64_t *)job->data)[i]);
    }
}

void topk_place_result(struct topk *topk, void *memory)
{
    int64_t *spare = rows_place_result(&topk->base, memory);
    const struct result_array *parts = topk->base.parts;
    gputopk_job *job = &topk->job;
    if (!topk->base.references[SLOT_OUT_INDICES].present) {
        job->indices = parts[PART_INDICES].elements;
    }
    if (!topk->base.references[SLOT_OUT_VALUES].present) {
        job->values = parts[PART_VALUES].elements;
    }
    job->winner_ids = parts[PART_IDS].elements;
    job->counts = parts[PART_COUNTS].elements;
    if (out_offsets_count(topk)) {
        write_out_offsets(job, spare);
        topk->first_entries = spare;
    }
    if (sums_integers(topk)) {
        topk->rounded_data = (float *)(spare + out_offsets_count(topk));
        round_integers(job, rounded_count(topk), topk->rounded_data);
    } else {
        job->logsumexp = parts[PART_LOGSUMEXP].elements;
    }
}

bool topk_next_job(struct topk *topk)
{
    if (!topk->rounded_data) {
        return false;
    }
    gputopk_job *job = &topk->job;
    job->data = topk->rounded_data;
    job->dtype = GPUTOPK_FLOAT32;
    job->logsumexp = topk->base.parts[PART_LOGSUMEXP].elements;
    job->k = 0;
    job->ids = job->winner_ids = NULL;
    job->indices = job->values = job->counts = NULL;
    job->out_offsets.data = NULL;
    job->out_size = 0;
    topk->rounded_data = NULL;
    return true;
}
