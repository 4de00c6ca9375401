#include "proto/topk/decoder.h"

static const struct rows_method method = {
    .name = "topk",
    .schema = &topk_schema,
    .offsets = FIELD_OFFSETS,
    .mask = FIELD_MASK,
    .mask_rows = FIELD_MASK_ROWS,
    .unread_fields = BIT(FIELD_DATA) | BIT(FIELD_MASK) | BIT(FIELD_IDS),
    .max_arrays = 7, /* data, k, starts, lengths, ids, and either offsets or mask and mask_rows */
    .smaller_reply =
        "lower k, or send bytes and use packed, or take the result through shared memory with out",
};

const char *topk_field_name(size_t index)
{
    return index < topk_schema.count ? topk_schema.fields[index].name : NULL;
}

size_t topk_workspace_size(const struct message *message)
{
    return rows_workspace_size(&method, message);
}

bool topk_is_slow_to_decode(const struct message *message)
{
    return rows_is_slow_to_decode(&method, message);
}

/* Applies the rules that join two scalars. */
static bool check_options(struct decoder *decoder, struct topk *topk)
{
    gputopk_job *job = &topk->job;
    if (topk->determinism == GPUTOPK_NOT_GUARANTEED) {
        if (job->tie_break != GPUTOPK_TIE_BREAK_DEFAULT && job->tie_break != GPUTOPK_TIE_BREAK_UNSPECIFIED) {
            return decoder_refuse(decoder, FIELD_TIE_BREAK,
                                  "unspecified where determinism is not_guaranteed");
        }
        job->tie_break = GPUTOPK_TIE_BREAK_UNSPECIFIED;
    }
    if (job->magnitude && job->threshold.dtype &&
        token_to_double(decoder->values[FIELD_THRESHOLD].token) < 0) {
        return decoder_refuse(decoder, FIELD_THRESHOLD, "0 or more with magnitude");
    }
    if (job->pad == GPUTOPK_PAD_WORST && (job->magnitude || job->value_scale < 0)) {
        return REFUSE(decoder->failure, "pad: worst cannot go with magnitude or a negative value_scale");
    }
    if (topk->base.logsumexp && job->dtype && !(LOGIT_DTYPES & BIT(job->dtype))) {
        return decoder_refuse(decoder, FIELD_DTYPE, LOGIT_DTYPE_NAMES " with logsumexp");
    }
    return job->value_scale == 0 || job->value_dtype ||
           REFUSE(decoder->failure,
                  "value_scale: needs value_dtype, the type to return the scaled values in");
}

static bool decode_rows(struct decoder *decoder, gputopk_job *job)
{
    if (!decode_data(decoder, job->dtype) || !decode_masks(decoder)) {
        return false;
    }
    ROWS_COPY_TO_JOB(&decoder->rows, job);
    return !decoder->request->logsumexp || decoder_check_logits(decoder, "logsumexp");
}

gputopk_status topk_decode(const struct message *message, void *workspace, uint64_t max_reply_bytes,
                           struct topk *topk, struct failure *failure)
{
    *topk = (struct topk){.job.index_dtype = GPUTOPK_INT64};
    struct decoder decoder = {.method = &method,
                              .message = message,
                              .request = &topk->base,
                              .failure = failure,
                              .workspace = workspace};
    uint64_t winners;
    bool is_valid = decode_fields(&decoder, topk) && check_options(&decoder, topk) &&
                    decode_rows(&decoder, &topk->job) &&
                    topk_decode_columns(&decoder, &topk->job, &winners) &&
                    topk_decode_result(&decoder, topk, winners, max_reply_bytes);
    return is_valid ? GPUTOPK_OK : failure->status;
}

gputopk_status topk_bind(struct topk *topk, const struct region_view regions[ROWS_SLOTS],
                         struct failure *failure)
{
    gputopk_job *job = &topk->job;
    const void *addresses[ROWS_SLOTS] = {
        [SLOT_DATA] = job->data, [SLOT_MASK] = job->mask, [SLOT_IDS] = job->ids};
    gputopk_status status = rows_bind(&topk->base, regions, addresses, failure);
    job->data = addresses[SLOT_DATA];
    job->mask = addresses[SLOT_MASK];
    job->ids = addresses[SLOT_IDS];
    job->indices = (void *)addresses[SLOT_OUT_INDICES];
    job->values = (void *)addresses[SLOT_OUT_VALUES];
    return status;
}
