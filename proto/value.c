#include "proto/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void value_find_diverted(const struct message *message, struct value *value)
{
    uint64_t position = (uint64_t)(value->contents - message->bytes);
    for (uint32_t i = 0; i < message->summary.payload_count; i++) {
        if (message->summary.payload_at[i] == position) {
            value->contents = message->payloads[i];
            value->is_diverted = true;
            return;
        }
    }
}

static void cursor_skip(struct cursor *cursor, uint64_t count)
{
    while (count) {
        count += token_item_count(cursor_next(cursor).token) - 1;
    }
}

struct value cursor_pass(struct cursor *cursor)
{
    struct value value = cursor_next(cursor);
    cursor_skip(cursor, token_item_count(value.token));
    return value;
}

/* The bytes bound the tokens in maps, too. */
bool message_has_many_tokens(const struct message *message)
{
    const struct frame_summary *summary = &message->summary;
    return summary->numbers + summary->lists > 2048 || summary->kept > 2 * FRAME_LARGE_PAYLOAD_BYTES;
}

bool message_read_params(const struct message *message, struct value *map, struct failure *failure)
{
    struct cursor cursor = {message, message->bytes};
    cursor_next(&cursor);
    cursor_skip(&cursor, 3); /* the type, the id and the method */
    struct value params = cursor_next(&cursor);
    *map = (struct value){.token.kind = TOKEN_NIL};
    if (params.token.kind == TOKEN_LIST && params.token.size == 1) {
        *map = cursor_next(&cursor);
    } else if (value_is_present(&params) && (params.token.kind != TOKEN_LIST || params.token.size)) {
        return value_refuse(&params, "params", "a list of one map", failure);
    }
    if (!value_is_present(map)) {
        map->token = (struct token){TOKEN_MAP, .size = 0};
    }
    return map->token.kind == TOKEN_MAP || value_refuse(map, "params", "a map within the list", failure);
}

static size_t find_field(const struct schema *schema, const struct value *key)
{
    size_t index = 0;
    while (index < schema->count && !value_is_text(key, &schema->fields[index])) {
        index++;
    }
    return index;
}

static bool refuse_unknown(const struct schema *schema, const struct value *key, const char *owner,
                           struct failure *failure)
{
    char known[FAILURE_TEXT_SIZE] = "none";
    size_t length = 0;
    for (size_t i = 0; i < schema->count && length < sizeof known; i++) {
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "",
                                   schema->fields[i].name);
    }
    return REFUSE(failure, "%s: unknown field; %s takes %s", value_describe(key).text, owner, known);
}

bool value_read_fields(const struct message *message, const struct value *map, const char *owner,
                       const struct schema *schema, struct value *values, struct failure *failure)
{
    for (size_t i = 0; i < schema->count; i++) {
        values[i] = (struct value){.token.kind = TOKEN_NIL};
    }
    struct cursor cursor = {message, map->contents};
    uint32_t seen = 0;
    for (uint64_t pair = 0; pair < map->token.size; pair++) {
        struct value key = cursor_next(&cursor);
        size_t index = find_field(schema, &key);
        if (index == schema->count) {
            return refuse_unknown(schema, &key, owner, failure);
        }
        if (seen >> index & 1) {
            return REFUSE(failure, "%s: must be given once in %s, got it twice", schema->fields[index].name,
                          owner);
        }
        seen |= UINT32_C(1) << index;
        values[index] = cursor_next(&cursor);
        uint64_t items = token_item_count(values[index].token);
        if (items && schema->is_flat) {
            return REFUSE(failure, "%s: must be a single value in %s, got %s", schema->fields[index].name,
                          owner, value_describe(&values[index]).text);
        }
        cursor_skip(&cursor, items);
    }
    return true;
}

/* With 17 digits only where 15 would name another number. */
static void describe_float(double real, struct quoted *out)
{
    snprintf(out->text, sizeof out->text, "%.15g", real);
    if (strtod(out->text, NULL) != real) {
        snprintf(out->text, sizeof out->text, "%.17g", real);
    }
}

struct quoted value_describe(const struct value *value)
{
    struct token token = value->token;
    struct quoted out = {"an ext value"};
    switch (token.kind) {
    case TOKEN_NIL:
        return (struct quoted){"nil"};
    case TOKEN_BOOL:
        return token.flag ? (struct quoted){"true"} : (struct quoted){"false"};
    case TOKEN_BYTES:
        return text_quote(value->contents, token.size);
    case TOKEN_NATURAL:
        snprintf(out.text, sizeof out.text, "%" PRIu64, token.natural);
        break;
    case TOKEN_NEGATIVE:
        snprintf(out.text, sizeof out.text, "%" PRId64, token.negative);
        break;
    case TOKEN_FLOAT:
        describe_float(token.real, &out);
        break;
    case TOKEN_LIST:
    case TOKEN_MAP:
        snprintf(out.text, sizeof out.text, "a %s of %" PRIu64, token.kind == TOKEN_LIST ? "list" : "map",
                 token.size);
        break;
    default:
        break;
    }
    return out;
}

bool value_refuse(const struct value *value, const char *name, const char *wanted, struct failure *failure)
{
    if (!value_is_present(value)) {
        return REFUSE(failure, "%s: is required, and must be %s", name, wanted);
    }
    return REFUSE(failure, "%s: must be %s, got %s", name, wanted, value_describe(value).text);
}

bool value_read_natural(const struct value *value, const char *name, uint64_t *natural,
                        struct failure *failure)
{
    struct token token = token_as_integer(value->token);
    if (token.kind != TOKEN_NATURAL) {
        return value_refuse(value, name, token.kind == TOKEN_NEGATIVE ? "0 or more" : "an integer, 0 or more",
                            failure);
    }
    *natural = token.natural;
    return true;
}

bool value_read_optional(const struct value *value, const char *name, uint64_t *natural,
                         struct failure *failure)
{
    return !value_is_present(value) || value_read_natural(value, name, natural, failure);
}

static bool read_name(const struct field *field, const struct value *value, uint32_t *named,
                      struct failure *failure)
{
    const struct token *token = &value->token;
    bool is_valid =
        token->kind == TOKEN_BYTES &&
        (!token->size || (name_parse(field->names, (const char *)value->contents, token->size, named) &&
                          !(field->refused >> *named & 1)));
    return is_valid || value_refuse(value, field->name,
                                    field->wanted ? field->wanted : name_list(field->names).text, failure);
}

static bool read_scalar(const struct field *field, const struct value *value, void *member,
                        struct failure *failure)
{
    struct token token = value->token;
    if (field->kind == SCALAR_NAME) {
        return read_name(field, value, member, failure);
    }
    if (field->kind == SCALAR_NATURAL) {
        return value_read_natural(value, field->name, member, failure);
    }
    if (field->kind == SCALAR_BOOLEAN) {
        *(uint32_t *)member = token.kind == TOKEN_BOOL && token.flag;
        return token.kind == TOKEN_BOOL || value_refuse(value, field->name, "true or false", failure);
    }
    if (!token_is_number(token) || isnan(token_to_double(token))) {
        return value_refuse(value, field->name, "a number other than NaN", failure);
    }
    if (field->kind == SCALAR_REAL) {
        *(double *)member = token_to_double(token);
    } else if (token.kind == TOKEN_FLOAT) {
        *(gputopk_number *)member = (gputopk_number){GPUTOPK_FLOAT64, {.f64 = token.real}};
    } else {
        uint32_t dtype = token.kind == TOKEN_NATURAL ? GPUTOPK_UINT64 : GPUTOPK_INT64;
        *(gputopk_number *)member = (gputopk_number){dtype, {.u64 = token.natural}};
    }
    return true;
}

bool value_read_scalars(const struct schema *schema, const struct value *values, void *decoded,
                        struct failure *failure)
{
    for (size_t i = 0; i < schema->count; i++) {
        const struct field *field = &schema->fields[i];
        if (value_is_present(&values[i]) && field->kind != SCALAR_NONE &&
            !read_scalar(field, &values[i], (char *)decoded + field->decoded.offset, failure)) {
            return false;
        }
    }
    return true;
}
