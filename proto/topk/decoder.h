/* The steps of topk_decode() that are topk's own. */
#ifndef PROTO_TOPK_DECODER_H
#define PROTO_TOPK_DECODER_H

#include "proto/rows/result.h"
#include "proto/topk.h"

/* The rows of topk_schema that follow the shared ones. */
enum topk_field {
    FIELD_SMALLEST = SHARED_FIELDS,
    FIELD_TIE_BREAK,
    FIELD_DETERMINISM,
    FIELD_OUTPUT_ORDERING,
    FIELD_NAN,
    FIELD_INDICES_ONLY,
    FIELD_INDEX_DTYPE,
    FIELD_BACKEND,
    FIELD_TIMEOUT_MS,
    FIELD_ROW_STRIDE,
    FIELD_OFFSETS,
    FIELD_STARTS,
    FIELD_LENGTHS,
    FIELD_MASK,
    FIELD_THRESHOLD,
    FIELD_MAGNITUDE,
    FIELD_IDS,
    FIELD_VALUE_DTYPE,
    FIELD_VALUE_SCALE,
    FIELD_OUT,
    FIELD_MASK_ROWS
};

/* columns.c: reads k, the windows and the labels into a job that has its rows. `winners` is the most that the
 * rows can have between them. */
bool topk_decode_columns(struct decoder *decoder, gputopk_job *job, uint64_t *winners);

/* The most winners that one row of such a job can have. */
int64_t topk_most_winners(const gputopk_job *job, int64_t row);

/* result.c */
bool topk_decode_result(struct decoder *decoder, struct topk *topk, uint64_t winners,
                        uint64_t max_reply_bytes);

#endif
