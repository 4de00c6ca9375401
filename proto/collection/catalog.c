/* The requests that make and remove collections. */
#include "proto/collection/reader.h"

#include <inttypes.h>

enum { COLLECTION, DIMENSION, METRIC, DTYPE, ATTRIBUTES, CREATE_FIELDS };

static bool read_dimension(const struct value *value, uint32_t *dimension, struct failure *failure)
{
    struct token token = token_as_integer(value->token);
    *dimension = (uint32_t)token.natural;
    return (token.kind == TOKEN_NATURAL && token.natural >= 1 && token.natural <= COLLECTION_MAX_DIMENSION) ||
           value_refuse(value, "dimension", "an integer from 1 to 16384", failure);
}

static bool read_attributes(const struct reader *reader, const struct value *list,
                            struct collection_settings *settings)
{
    if (list->token.kind != TOKEN_LIST || list->token.size > COLLECTION_MAX_ATTRIBUTES) {
        return value_refuse(list, "attributes", "a list of up to 16 names", reader->failure);
    }
    struct cursor cursor = {reader->message, list->contents};
    while (settings->attribute_count < list->token.size) {
        struct value item = cursor_next(&cursor);
        struct collection_name name;
        if (!read_name(reader, &item, "attributes", &name)) {
            return false;
        }
        if (collection_find_attribute(settings, name.text) >= 0) {
            return REFUSE(reader->failure, "attributes: must name each once, got %s twice", name.text);
        }
        settings->attributes[settings->attribute_count++] = name;
    }
    return true;
}

bool create_decode(const struct message *message, struct collection_settings *settings,
                   struct failure *failure)
{
    static const struct field fields[CREATE_FIELDS] = {
        [COLLECTION] = FIELD("collection"),
        [DIMENSION] = FIELD("dimension"),
        [METRIC] = {NAMED("metric"), .kind = SCALAR_NAME, .names = NAMES_METRIC,
                    .decoded = MEMBER(struct collection_settings, metric)},
        [DTYPE] = {NAMED("dtype"), .kind = SCALAR_NAME, .names = NAMES_DTYPE, .refused = ~STORED_DTYPES,
                   .wanted = "float32, float16 or bfloat16",
                   .decoded = MEMBER(struct collection_settings, dtype)},
        [ATTRIBUTES] = FIELD("attributes"),
    };
    static const struct schema schema = {fields, CREATE_FIELDS, .is_flat = false};
    if (message_has_many_tokens(message)) {
        return REFUSE(failure,
                      "params: create takes a few settings and up to 16 attributes, got %" PRIu64 " bytes",
                      message->summary.size);
    }
    *settings = (struct collection_settings){.dtype = GPUTOPK_FLOAT32};
    struct reader reader = {message, NULL, failure};
    struct value values[CREATE_FIELDS];
    return read_fields(&reader, "create", &schema, values, settings, &settings->name) &&
           read_dimension(&values[DIMENSION], &settings->dimension, failure) &&
           (settings->metric ||
            value_refuse(&values[METRIC], "metric", name_list(NAMES_METRIC).text, failure)) &&
           (!value_is_present(&values[ATTRIBUTES]) ||
            read_attributes(&reader, &values[ATTRIBUTES], settings));
}

bool drop_decode(const struct message *message, struct collection_name *name, struct failure *failure)
{
    static const struct field field = FIELD("collection");
    static const struct schema schema = {&field, 1, .is_flat = true};
    struct value value;
    return read_fields(&(struct reader){message, NULL, failure}, "drop", &schema, &value, NULL, name);
}
