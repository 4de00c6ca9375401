/* The settings of a draw. Each is one number, or one for each row as a flat list or as bytes. */
#include "proto/sample/decoder.h"

#include <float.h>
#include <inttypes.h>

struct rule {
    size_t field;
    size_t setting_at;   /* within the job */
    gputopk_dtype dtype; /* of its bytes; plain numbers are rounded to it */
    double greatest;     /* of a real number, whose least is 0 */
    const char *wanted;
};

#define AT(member) offsetof(gputopk_sample_job, member)
#define ANY_UINT64 "an integer from 0 to 2^64 - 1"

static const struct rule rules[] = {
    {FIELD_TEMPERATURE, AT(temperature), GPUTOPK_FLOAT32, FLT_MAX, "a finite float32, 0 or more"},
    {FIELD_K, AT(k), GPUTOPK_INT64, .wanted = "an integer, 1 or more, or 0 or -1 for no limit"},
    {FIELD_TOP_P, AT(top_p), GPUTOPK_FLOAT32, 1, "from 0 to 1"},
    {FIELD_MIN_P, AT(min_p), GPUTOPK_FLOAT32, 1, "from 0 to 1"},
    {FIELD_SEED, AT(seed), GPUTOPK_UINT64, .wanted = ANY_UINT64},
    {FIELD_STEP, AT(step), GPUTOPK_UINT64, .wanted = ANY_UINT64},
    {FIELD_UNIFORM, AT(uniform), GPUTOPK_FLOAT64, 1 - DBL_EPSILON / 2, "0 or more, and below 1"},
};

/* Rounds a token to the rule's dtype. The result is no number if the rule does not allow it. */
static gputopk_number read_number(const struct rule *rule, struct token token)
{
    const gputopk_number refused = {.dtype = GPUTOPK_DTYPE_NONE};
    if (rule->dtype == GPUTOPK_FLOAT32 || rule->dtype == GPUTOPK_FLOAT64) {
        double real = token_is_number(token) ? token_to_double(token) : -1;
        real = rule->dtype == GPUTOPK_FLOAT32 ? (float)real : real;
        return real >= 0 && real <= rule->greatest ? (gputopk_number){GPUTOPK_FLOAT64, {.f64 = real}}
                                                   : refused;
    }
    token = token_as_integer(token);
    if (rule->dtype == GPUTOPK_INT64 && ((token.kind == TOKEN_NEGATIVE && token.negative == -1) ||
                                         (token.kind == TOKEN_NATURAL && token.natural > INT64_MAX))) {
        token = (struct token){TOKEN_NATURAL, .natural = 0}; /* for k, both mean no limit */
    }
    return token.kind == TOKEN_NATURAL ? (gputopk_number){rule->dtype, {.u64 = token.natural}} : refused;
}

static bool refuse_row(struct decoder *decoder, const struct rule *rule, const struct value *item,
                       int64_t row)
{
    return REFUSE(decoder->failure, "%s: must be %s, got %s for row %" PRId64,
                  decoder_name(decoder, rule->field), rule->wanted, value_describe(item).text, row);
}

static bool read_list(struct decoder *decoder, const struct rule *rule, gputopk_setting *setting)
{
    const struct value *list = &decoder->values[rule->field];
    if (!decoder_check_count(decoder, rule->field, list->token.size)) {
        return false;
    }
    void *elements = decoder_take(decoder, list->token.size * gputopk_dtype_size(rule->dtype));
    struct cursor cursor = {decoder->message, list->contents};
    for (int64_t row = 0; row < decoder->rows.count; row++) {
        struct value item = cursor_next(&cursor);
        gputopk_number number = read_number(rule, item.token);
        if (!number.dtype) {
            return refuse_row(decoder, rule, &item, row);
        }
        if (rule->dtype == GPUTOPK_FLOAT32) {
            ((float *)elements)[row] = (float)number.as.f64;
        } else {
            memcpy((uint64_t *)elements + row, &number.as, sizeof number.as);
        }
    }
    *setting = (gputopk_setting){.data = elements, .dtype = rule->dtype};
    return true;
}

static struct token token_at(const void *elements, gputopk_dtype dtype, int64_t row)
{
    if (dtype == GPUTOPK_FLOAT32) {
        return (struct token){TOKEN_FLOAT, .real = ((const float *)elements)[row]};
    }
    if (dtype == GPUTOPK_FLOAT64) {
        return (struct token){TOKEN_FLOAT, .real = ((const double *)elements)[row]};
    }
    int64_t integer = ((const int64_t *)elements)[row];
    return (struct token){dtype == GPUTOPK_INT64 && integer < 0 ? TOKEN_NEGATIVE : TOKEN_NATURAL,
                          .negative = integer};
}

static bool read_bytes(struct decoder *decoder, const struct rule *rule, gputopk_setting *setting)
{
    uint64_t size = decoder->values[rule->field].token.size;
    uint64_t wanted = saturating_multiply((uint64_t)decoder->rows.count, gputopk_dtype_size(rule->dtype));
    if (size != wanted) {
        return REFUSE(decoder->failure,
                      "%s: must have one %s for each row, %" PRIu64 " bytes in all, got %" PRIu64,
                      decoder_name(decoder, rule->field), name_of(NAMES_DTYPE, rule->dtype), wanted, size);
    }
    *setting = (gputopk_setting){.data = decoder_payload(decoder, rule->field), .dtype = rule->dtype};
    for (int64_t row = 0; row < decoder->rows.count; row++) {
        struct value item = {.token = token_at(setting->data, rule->dtype, row)};
        if (!read_number(rule, item.token).dtype) {
            return refuse_row(decoder, rule, &item, row);
        }
    }
    return true;
}

static bool read_setting(struct decoder *decoder, const struct rule *rule, gputopk_setting *setting)
{
    struct token token = decoder->values[rule->field].token;
    switch (token.kind) {
    case TOKEN_NIL:
        return true;
    case TOKEN_LIST:
        return read_list(decoder, rule, setting);
    case TOKEN_BYTES:
        return read_bytes(decoder, rule, setting);
    default:
        setting->value = read_number(rule, token);
        return setting->value.dtype || decoder_refuse(decoder, rule->field, rule->wanted);
    }
}

bool sample_decode_settings(struct decoder *decoder, struct sample *sample)
{
    bool has_seed = decoder_has(decoder, FIELD_SEED);
    bool has_step = decoder_has(decoder, FIELD_STEP);
    bool has_uniform = decoder_has(decoder, FIELD_UNIFORM);
    if (has_uniform && (has_seed || has_step)) {
        return REFUSE(decoder->failure, "uniform: takes the place of seed and step, which must be left out");
    }
    if (has_step && !has_seed) {
        return REFUSE(decoder->failure, "step: needs seed");
    }
    for (const struct rule *rule = rules; rule < rules + sizeof rules / sizeof *rules; rule++) {
        if (!read_setting(decoder, rule, (gputopk_setting *)((char *)&sample->job + rule->setting_at))) {
            return false;
        }
    }
    sample->needs_seed = !has_seed && !has_uniform;
    if (sample->needs_seed) {
        sample->job.seed.value.dtype = GPUTOPK_UINT64;
    }
    return true;
}
