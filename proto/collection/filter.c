/* The fields of search that say which vectors may win. */
#include "proto/collection/reader.h"

#include <stdio.h>

static struct condition *add_condition(struct search_request *request)
{
    struct condition *condition = &request->conditions[request->condition_count++];
    *condition = (struct condition){.min = INT64_MIN, .max = INT64_MAX};
    return condition;
}

/* The list's ends become the range, which is quicker to test. An empty list makes an empty range. */
static bool read_among(struct reader *reader, const struct value *list, const char *field,
                       struct condition *condition)
{
    const struct integers *among = &condition->among;
    if (!read_set(reader, list, field, &condition->among)) {
        return false;
    }
    condition->min = among->count ? among->items[0] : 1;
    condition->max = among->count ? among->items[among->count - 1] : 0;
    return true;
}

static bool read_range(const struct reader *reader, const struct value *map, const char *field,
                       struct condition *condition)
{
    static const struct field fields[] = {FIELD("min"), FIELD("max")};
    static const struct schema schema = {fields, 2, .is_flat = true};
    struct value ends[2];
    return value_read_fields(reader->message, map, field, &schema, ends, reader->failure) &&
           (!value_is_present(&ends[0]) || read_integer(reader, &ends[0], field, &condition->min)) &&
           (!value_is_present(&ends[1]) || read_integer(reader, &ends[1], field, &condition->max));
}

/* Bytes are refused: a word of eight letters would pass for an int64. */
static bool read_condition(struct reader *reader, const struct value *value, struct condition *condition)
{
    char field[sizeof "where." + COLLECTION_MAX_NAME];
    snprintf(field, sizeof field, "where.%s", condition->attribute.text);
    if (value->token.kind == TOKEN_LIST) {
        return read_among(reader, value, field, condition);
    }
    if (value->token.kind == TOKEN_MAP) {
        return read_range(reader, value, field, condition);
    }
    if (!token_is_number(value->token)) {
        return value_refuse(value, field, "an integer, a list of integers or {min, max}", reader->failure);
    }
    bool is_read = read_integer(reader, value, field, &condition->min);
    condition->max = condition->min;
    return is_read;
}

bool read_where(struct reader *reader, const struct value *where, struct search_request *request)
{
    if (where->token.kind != TOKEN_MAP || where->token.size > COLLECTION_MAX_ATTRIBUTES) {
        return value_refuse(where, "where", "a map from attributes to conditions", reader->failure);
    }
    struct cursor cursor = {reader->message, where->contents};
    for (uint64_t i = 0; i < where->token.size; i++) {
        struct condition *condition = add_condition(request);
        struct value value;
        if (!read_entry(reader, &cursor, "where", &condition->attribute, &value) ||
            !read_condition(reader, &value, condition)) {
            return false;
        }
    }
    return true;
}

bool read_allow(struct reader *reader, const struct value *allow, struct search_request *request)
{
    return read_among(reader, allow, "allow", add_condition(request));
}

static bool is_for_each(const struct value *exclude)
{
    if (exclude->token.kind != TOKEN_LIST || !exclude->token.size) {
        return false;
    }
    enum token_kind first = token_read(exclude->contents).kind;
    return first == TOKEN_LIST || first == TOKEN_BYTES;
}

bool read_exclude(struct reader *reader, const struct value *exclude, struct search_request *request)
{
    if (!is_for_each(exclude)) {
        return read_set(reader, exclude, "exclude", &request->excluded);
    }
    struct integers *sets = reader_take(reader, exclude->token.size * sizeof *sets);
    request->each_excluded = sets;
    request->each_count = exclude->token.size;
    struct cursor cursor = {reader->message, exclude->contents};
    for (size_t query = 0; query < request->each_count; query++) {
        struct value list = cursor_pass(&cursor);
        if (!read_set(reader, &list, "exclude", &sets[query])) {
            return false;
        }
    }
    return true;
}
