/* The steps of sample_decode() that are sample's own. */
#ifndef PROTO_SAMPLE_DECODER_H
#define PROTO_SAMPLE_DECODER_H

#include "proto/rows/result.h"
#include "proto/sample.h"

/* The rows of sample_schema that follow the shared ones. */
enum sample_field {
    FIELD_TEMPERATURE = SHARED_FIELDS,
    FIELD_TOP_P,
    FIELD_MIN_P,
    FIELD_SEED,
    FIELD_STEP,
    FIELD_UNIFORM,
    FIELD_MASK,
    FIELD_MASK_ROWS
};

bool sample_decode_settings(struct decoder *decoder, struct sample *sample); /* settings.c */
bool sample_decode_result(struct decoder *decoder, struct sample *sample,
                          uint64_t max_reply_bytes); /* result.c */

#endif
