#include "proto/collection/reader.h"

#include "proto/size.h"

#include <inttypes.h>
#include <stdlib.h>

/* What rounding each array up to whole integers can add: the attributes' columns, and a few others. */
enum { WORKSPACE_SLACK = (COLLECTION_MAX_ATTRIBUTES + 8) * sizeof(int64_t) };

/* Of the diverted payloads, only `vectors` and `queries` are not read. */
static uint64_t count_listed_bytes(const struct message *message)
{
    static const struct field unread[] = {FIELD("vectors"), FIELD("queries")};
    uint64_t bytes = message->summary.size - message->summary.kept;
    struct value map;
    struct failure ignored;
    if (!bytes || message_has_many_tokens(message) || !message_read_params(message, &map, &ignored)) {
        return bytes;
    }
    struct cursor cursor = {message, map.contents};
    for (uint64_t pair = 0; pair < map.token.size; pair++) {
        struct value key = cursor_pass(&cursor), value = cursor_pass(&cursor);
        if (value.is_diverted && (value_is_text(&key, &unread[0]) || value_is_text(&key, &unread[1]))) {
            bytes -= value.token.size;
        }
    }
    return bytes;
}

/* An item of a list becomes a number, or a struct integers. */
size_t collection_workspace_size(const struct message *message)
{
    const struct frame_summary *summary = &message->summary;
    size_t items = (size_t)summary->numbers + summary->lists;
    return summary->kept_payloads + count_listed_bytes(message) + items * sizeof(struct integers) +
           WORKSPACE_SLACK;
}

bool collection_is_slow_to_decode(const struct message *message)
{
    return message_has_many_tokens(message) || count_listed_bytes(message) > 0;
}

bool read_fields(const struct reader *reader, const char *method, const struct schema *schema,
                 struct value *values, void *request, struct collection_name *collection)
{
    struct value map;
    return message_read_params(reader->message, &map, reader->failure) &&
           value_read_fields(reader->message, &map, method, schema, values, reader->failure) &&
           read_name(reader, &values[0], "collection", collection) &&
           value_read_scalars(schema, values, request, reader->failure);
}

void *reader_take(struct reader *reader, size_t size)
{
    void *memory = reader->workspace;
    reader->workspace += (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
    return memory;
}

bool read_entry(const struct reader *reader, struct cursor *cursor, const char *field,
                struct collection_name *key, struct value *value)
{
    struct value text = cursor_pass(cursor);
    *value = cursor_pass(cursor);
    return read_name(reader, &text, field, key);
}

bool read_name(const struct reader *reader, const struct value *value, const char *field,
               struct collection_name *name)
{
    return (value->token.kind == TOKEN_BYTES &&
            collection_name_set(name, (const char *)value->contents, value->token.size)) ||
           value_refuse(value, field, "a name of 1 to 64 of A-Z, a-z, 0-9, _ and -", reader->failure);
}

static bool get_integer(const struct value *value, int64_t *integer)
{
    struct token token = token_as_integer(value->token);
    *integer = token.negative;
    return token.kind == TOKEN_NEGATIVE || (token.kind == TOKEN_NATURAL && token.natural <= INT64_MAX);
}

bool read_integer(const struct reader *reader, const struct value *value, const char *field, int64_t *integer)
{
    return get_integer(value, integer) ||
           value_refuse(value, field, "an integer that fits int64", reader->failure);
}

static bool read_list(struct reader *reader, const struct value *list, const char *field, int64_t *items)
{
    struct cursor cursor = {reader->message, list->contents};
    for (uint64_t i = 0; i < list->token.size; i++) {
        struct value item = cursor_next(&cursor);
        if (!get_integer(&item, &items[i])) {
            return REFUSE(reader->failure, "%s: item %" PRIu64 " must be an integer that fits int64, got %s",
                          field, i, value_describe(&item).text);
        }
    }
    return true;
}

bool read_integers(struct reader *reader, const struct value *value, const char *field,
                   struct integers *integers)
{
    uint64_t size = value->token.size;
    if (value->token.kind == TOKEN_LIST) {
        int64_t *items = reader_take(reader, size * sizeof *items);
        *integers = (struct integers){items, size};
        return read_list(reader, value, field, items);
    }
    if (value->token.kind != TOKEN_BYTES) {
        return value_refuse(value, field, "a list of integers or bytes of int64", reader->failure);
    }
    if (size % sizeof(int64_t)) {
        return REFUSE(reader->failure, "%s: must be a multiple of 8 bytes, got %" PRIu64, field, size);
    }
    *integers =
        (struct integers){memcpy(reader_take(reader, size), value->contents, size), size / sizeof(int64_t)};
    return true;
}

static int compare_integers(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

bool read_set(struct reader *reader, const struct value *value, const char *field, struct integers *set)
{
    int64_t *items = reader_take(reader, 0); /* where they are about to be put */
    if (!read_integers(reader, value, field, set)) {
        return false;
    }
    size_t rising = set->count > 0;
    while (rising < set->count && items[rising - 1] < items[rising]) {
        rising++;
    }
    if (rising == set->count) {
        return true;
    }
    qsort(items, set->count, sizeof *items, compare_integers);
    size_t kept = 1;
    for (size_t i = 1; i < set->count; i++) {
        if (items[i] != items[kept - 1]) {
            items[kept++] = items[i];
        }
    }
    set->count = kept;
    return true;
}

bool find_attribute(const struct collection_settings *settings, const char *field,
                    const struct collection_name *name, uint32_t *place, struct failure *failure)
{
    int found = collection_find_attribute(settings, name->text);
    *place = (uint32_t)found;
    return found >= 0 ||
           REFUSE(failure, "%s: collection %s has no attribute %s", field, settings->name.text, name->text);
}

bool check_reply_size(double size, uint64_t limit, const char *advice, struct failure *failure)
{
    limit = limit < UINT32_MAX ? limit : UINT32_MAX;
    if (size > (double)limit) {
        failure_set(failure, GPUTOPK_TOO_LARGE, "reply: must be at most %s, and would need %.0f bytes; %s",
                    size_format(limit).text, size, advice);
        return false;
    }
    return true;
}
