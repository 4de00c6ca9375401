/* The fields that say how to rank and what to return, none of which depends on the data. */
#include "proto/topk/decoder.h"

#include <math.h>

/* Over thirty years, and still safe to turn into nanoseconds and add to a clock. */
#define MAX_TIMEOUT_MS (UINT64_C(1) << 40)

static bool read_flag(struct decoder *decoder, enum topk_field field, uint32_t *flag)
{
    return !decoder_has(decoder, field) ||
           value_read_flag(&decoder->values[field], topk_field_name(field), flag, decoder->failure);
}

static bool read_name(struct decoder *decoder, enum topk_field field, enum name_set set, uint32_t *named)
{
    return !decoder_has(decoder, field) ||
           value_read_name(&decoder->values[field], topk_field_name(field), set, named, decoder->failure);
}

static bool read_natural(struct decoder *decoder, enum topk_field field, uint64_t *natural)
{
    return !decoder_has(decoder, field) ||
           value_read_natural(&decoder->values[field], topk_field_name(field), natural, decoder->failure);
}

static bool refuse(struct decoder *decoder, enum topk_field field, const char *wanted)
{
    return value_refuse(&decoder->values[field], topk_field_name(field), wanted, decoder->failure);
}

static bool read_ties(struct decoder *decoder, gputopk_job *job)
{
    uint32_t determinism = GPUTOPK_GPU_TO_GPU;
    if (!read_name(decoder, FIELD_TIE_BREAK, NAMES_TIE_BREAK, &job->tie_break) ||
        !read_name(decoder, FIELD_DETERMINISM, NAMES_DETERMINISM, &determinism)) {
        return false;
    }
    if (determinism != GPUTOPK_NOT_GUARANTEED) {
        return true;
    }
    if (job->tie_break != GPUTOPK_TIE_BREAK_DEFAULT && job->tie_break != GPUTOPK_TIE_BREAK_UNSPECIFIED) {
        return refuse(decoder, FIELD_TIE_BREAK, "unspecified where determinism is not_guaranteed");
    }
    job->tie_break = GPUTOPK_TIE_BREAK_UNSPECIFIED;
    return true;
}

static bool read_real(struct decoder *decoder, enum topk_field field, double *real)
{
    struct token token = decoder->values[field].token;
    *real = token_is_number(token) ? token_to_double(token) : NAN;
    return !isnan(*real) || refuse(decoder, field, "a number other than NaN");
}

static bool read_threshold(struct decoder *decoder, gputopk_job *job)
{
    if (!decoder_has(decoder, FIELD_THRESHOLD)) {
        return true;
    }
    double real;
    if (!read_real(decoder, FIELD_THRESHOLD, &real)) {
        return false;
    }
    struct token token = decoder->values[FIELD_THRESHOLD].token;
    if (token.kind == TOKEN_NATURAL) {
        job->threshold = (gputopk_number){GPUTOPK_UINT64, {.u64 = token.natural}};
    } else if (token.kind == TOKEN_NEGATIVE) {
        job->threshold = (gputopk_number){GPUTOPK_INT64, {.i64 = token.negative}};
    } else {
        job->threshold = (gputopk_number){GPUTOPK_FLOAT64, {.f64 = real}};
    }
    return real >= 0 || !job->magnitude || refuse(decoder, FIELD_THRESHOLD, "0 or more with magnitude");
}

static bool read_index_dtype(struct decoder *decoder, gputopk_job *job)
{
    job->index_dtype = GPUTOPK_INT64;
    return (read_name(decoder, FIELD_INDEX_DTYPE, NAMES_DTYPE, &job->index_dtype) &&
            (job->index_dtype == GPUTOPK_INT64 || job->index_dtype == GPUTOPK_INT32)) ||
           refuse(decoder, FIELD_INDEX_DTYPE, "int64 or int32");
}

static bool is_narrow_float(uint32_t dtype)
{
    return dtype == GPUTOPK_FLOAT16 || dtype == GPUTOPK_BFLOAT16 || dtype == GPUTOPK_FLOAT8_E4M3FN ||
           dtype == GPUTOPK_FLOAT8_E5M2;
}

static bool read_cast(struct decoder *decoder, gputopk_job *job)
{
    if (!read_name(decoder, FIELD_VALUE_DTYPE, NAMES_DTYPE, &job->value_dtype) ||
        is_narrow_float(job->value_dtype)) {
        return refuse(decoder, FIELD_VALUE_DTYPE, "float32, float64 or an integer dtype");
    }
    if (decoder_has(decoder, FIELD_VALUE_SCALE) &&
        !read_real(decoder, FIELD_VALUE_SCALE, &job->value_scale)) {
        return false;
    }
    return job->value_scale == 0 || job->value_dtype ||
           REFUSE(decoder->failure,
                  "value_scale: needs value_dtype, the type to return the scaled values in");
}

static bool read_scheduling(struct decoder *decoder, struct topk *topk)
{
    uint32_t backend = GPUTOPK_BACKEND_AUTO;
    uint64_t timeout_ms = 0;
    if (!read_name(decoder, FIELD_BACKEND, NAMES_BACKEND, &backend) ||
        !read_natural(decoder, FIELD_TIMEOUT_MS, &timeout_ms)) {
        return false;
    }
    topk->backend = (gputopk_backend)backend;
    topk->timeout_ms = timeout_ms < MAX_TIMEOUT_MS ? timeout_ms : MAX_TIMEOUT_MS;
    return true;
}

bool decode_options(struct decoder *decoder)
{
    gputopk_job *job = &decoder->topk->job;
    return read_name(decoder, FIELD_DTYPE, NAMES_DTYPE, &job->dtype) &&
           read_natural(decoder, FIELD_ROW_STRIDE, &decoder->row_stride) &&
           read_flag(decoder, FIELD_SMALLEST, &job->smallest) &&
           read_flag(decoder, FIELD_MAGNITUDE, &job->magnitude) &&
           read_flag(decoder, FIELD_INDICES_ONLY, &decoder->indices_only) &&
           read_name(decoder, FIELD_OUTPUT_ORDERING, NAMES_ORDERING, &job->ordering) &&
           read_name(decoder, FIELD_NAN, NAMES_NAN, &job->nan) && read_ties(decoder, job) &&
           read_threshold(decoder, job) && read_index_dtype(decoder, job) && read_cast(decoder, job) &&
           read_scheduling(decoder, decoder->topk);
}
