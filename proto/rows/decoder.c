#include "proto/rows/decoder.h"

#include <inttypes.h>

static bool read_fields(const struct rows_method *method, const struct message *message, struct value *values,
                        struct failure *failure)
{
    struct value map;
    return message_read_params(message, &map, failure) &&
           value_read_fields(message, &map, method->name, method->schema, values, failure);
}

/* Kept payloads are copied, each number of a list takes 8 bytes, and ragged plain rows take an offset each
 * and one more. */
size_t rows_workspace_size(const struct rows_method *method, const struct message *message)
{
    const struct frame_summary *summary = &message->summary;
    size_t items = (size_t)summary->numbers + summary->lists + 1;
    return round_to_alignment(summary->kept_payloads + items * sizeof(int64_t) +
                              method->max_arrays * PROTO_ALIGNMENT);
}

bool rows_is_slow_to_decode(const struct rows_method *method, const struct message *message)
{
    const struct frame_summary *summary = &message->summary;
    if (message_has_many_tokens(message)) {
        return true;
    }
    struct value values[SCHEMA_MAX_FIELDS];
    struct failure ignored;
    if (!summary->payload_count || !read_fields(method, message, values, &ignored)) {
        return false;
    }
    for (size_t field = 0; field < method->schema->count; field++) {
        if (values[field].is_diverted && !(method->unread_fields & BIT(field))) {
            return true;
        }
    }
    return false;
}

bool decode_fields(struct decoder *decoder, void *decoded)
{
    decoder->request->id = decoder->message->summary.id;
    return read_fields(decoder->method, decoder->message, decoder->values, decoder->failure) &&
           value_read_scalars(decoder->method->schema, decoder->values, decoded, decoder->failure);
}

bool decode_data(struct decoder *decoder, uint32_t dtype)
{
    decoder->rows.dtype = dtype;
    switch (decoder->values[FIELD_DATA].token.kind) {
    case TOKEN_LIST:
        return decode_plain_data(decoder);
    case TOKEN_BYTES:
    case TOKEN_MAP:
        return decode_typed_data(decoder);
    default:
        return decoder_refuse(decoder, FIELD_DATA, "bytes, a reference or a list of numbers");
    }
}

bool decoder_check_logits(struct decoder *decoder, const char *purpose)
{
    if (decoder->rows.n <= GPUTOPK_LOGITS_MAX_N) {
        return true;
    }
    failure_set(decoder->failure, GPUTOPK_TOO_LARGE,
                "data: a row may have at most 2^24 elements for %s, got %" PRId64, purpose, decoder->rows.n);
    return false;
}
