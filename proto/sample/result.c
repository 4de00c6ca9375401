/* The result of a sample request: an entry for each row in each array. */
#include "proto/sample/decoder.h"

/* Shape, index_dtype and backend. */
#define DESCRIPTION_KEYS 3

bool sample_decode_result(struct decoder *decoder, struct sample *sample, uint64_t max_reply_bytes)
{
    struct rows_request *request = &sample->base;
    uint64_t rows = (uint64_t)sample->job.rows;
    struct result_array integers = {sample->job.index_dtype, .count = rows};
    struct result_array reals = {GPUTOPK_FLOAT32, .count = rows};
    request->parts[PART_INDICES] = request->parts[PART_COUNTS] = integers;
    request->parts[PART_VALUES] = request->parts[PART_LOGPROBS] = reals;
    if (request->logsumexp) {
        request->parts[PART_LOGSUMEXP] = reals;
    }
    request->rank--;
    request->placed_numbers = sample->needs_seed ? rows : 0;

    uint64_t real_arrays = request->logsumexp ? 3 : 2;
    uint64_t row_size = 2 * plain_index_size(sample->job.n) + real_arrays * TOKEN_MAX_HEAD_SIZE;
    return (request->form == FORM_BYTES ||
            decoder_size_plain_reply(decoder, rows * (2 + real_arrays), rows * row_size, max_reply_bytes)) &&
           decoder_size_result(decoder, max_reply_bytes, request->placed_numbers * sizeof(uint64_t));
}

void sample_place_result(struct sample *sample, void *memory)
{
    uint64_t *steps = rows_place_result(&sample->base, memory);
    const struct result_array *parts = sample->base.parts;
    gputopk_sample_job *job = &sample->job;
    job->indices = parts[PART_INDICES].elements;
    job->values = parts[PART_VALUES].elements;
    job->logprobs = parts[PART_LOGPROBS].elements;
    job->counts = parts[PART_COUNTS].elements;
    job->logsumexp = parts[PART_LOGSUMEXP].elements;
    if (sample->needs_seed) {
        for (int64_t row = 0; row < job->rows; row++) {
            steps[row] = (uint64_t)row;
        }
        job->step = (gputopk_setting){.data = steps, .dtype = GPUTOPK_UINT64};
    }
}

gputopk_status sample_reply(const struct sample *sample, gputopk_backend backend, struct reply *reply,
                            struct failure *failure)
{
    const struct rows_request *request = &sample->base;
    struct writer writer;
    rows_begin_reply(&writer, request, DESCRIPTION_KEYS);
    for (enum rows_part part = 0; part < ROWS_PARTS; part++) {
        rows_write_part(&writer, request, part, request->parts[part].count);
    }
    rows_write_shape(&writer, request->shape, request->rank);
    rows_write_name(&writer, "index_dtype", NAMES_DTYPE, sample->job.index_dtype);
    rows_write_name(&writer, "backend", NAMES_BACKEND, backend);
    return reply_finish(reply, &writer, failure);
}
