#include "proto/sample/decoder.h"

static const struct rows_method method = {
    .name = "sample",
    .schema = &sample_schema,
    .offsets = NO_FIELD,
    .mask = FIELD_MASK,
    .mask_rows = FIELD_MASK_ROWS,
    .unread_fields = BIT(FIELD_DATA) | BIT(FIELD_MASK),
    .max_arrays = 9, /* data, six settings, and either offsets or mask and mask_rows */
    .has_real_data = true,
    .smaller_reply = "send fewer rows at a time",
};

size_t sample_workspace_size(const struct message *message)
{
    return rows_workspace_size(&method, message);
}

bool sample_is_slow_to_decode(const struct message *message)
{
    return rows_is_slow_to_decode(&method, message);
}

static bool decode_rows(struct decoder *decoder, gputopk_sample_job *job)
{
    if (!decode_data(decoder, job->dtype) || !decode_masks(decoder)) {
        return false;
    }
    ROWS_COPY_TO_JOB(&decoder->rows, job);
    return decoder_check_logits(decoder, "sample");
}

gputopk_status sample_decode(const struct message *message, void *workspace, uint64_t max_reply_bytes,
                             struct sample *sample, struct failure *failure)
{
    *sample = (struct sample){.job.index_dtype = GPUTOPK_INT64};
    struct decoder decoder = {.method = &method,
                              .message = message,
                              .request = &sample->base,
                              .failure = failure,
                              .workspace = workspace};
    bool is_valid = decode_fields(&decoder, sample) && decode_rows(&decoder, &sample->job) &&
                    sample_decode_settings(&decoder, sample) &&
                    sample_decode_result(&decoder, sample, max_reply_bytes);
    return is_valid ? GPUTOPK_OK : failure->status;
}

gputopk_status sample_bind(struct sample *sample, const struct region_view regions[ROWS_SLOTS],
                           struct failure *failure)
{
    const void *addresses[ROWS_SLOTS] = {[SLOT_DATA] = sample->job.data, [SLOT_MASK] = sample->job.mask};
    gputopk_status status = rows_bind(&sample->base, regions, addresses, failure);
    sample->job.data = addresses[SLOT_DATA];
    sample->job.mask = addresses[SLOT_MASK];
    return status;
}
