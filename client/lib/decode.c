#include "client/lib/decode.h"

#include "client/lib/cursor.h"

#include <string.h>

enum { MESSAGE_REPLY = 1, MESSAGE_NOTICE = 2 };

static gputopk_status malformed(struct failure *failure, const char *what)
{
    return failure_set(failure, GPUTOPK_PROTOCOL_ERROR, "the daemon's reply is malformed: %s", what);
}

enum answer_progress answer_scan(struct answer_scan *scan, const uint8_t *bytes, size_t size)
{
    if (size == 0) {
        return ANSWER_PARTIAL;
    }
    struct span rest = {bytes + scan->size, size - scan->size};
    if (scan->size == 0) {
        /* Judged by its head alone, so that another protocol's greeting is not taken for a long string. */
        if (size >= token_head_size(bytes[0]) && token_read(bytes).kind != TOKEN_LIST) {
            return ANSWER_MALFORMED;
        }
        scan->tokens_owed = 1;
    }
    enum answer_progress progress = cursor_pass(&rest, &scan->tokens_owed, &(size_t){0});
    scan->size = size - rest.size;
    return progress;
}

/* Takes a token of the given kind. */
static bool take(struct span *rest, enum token_kind kind, struct token *token, struct span *payload)
{
    return cursor_take(rest, token, payload) && token->kind == kind;
}

gputopk_status answer_open(struct span message, struct answer *answer, struct failure *failure)
{
    *answer = (struct answer){0};
    struct token list;
    struct token type;
    struct span payload;
    if (!take(&message, TOKEN_LIST, &list, &payload) || !take(&message, TOKEN_NATURAL, &type, &payload)) {
        return malformed(failure, "it is no MessagePack-RPC message");
    }
    if (type.natural == MESSAGE_NOTICE && list.size == 3) {
        answer->is_notice = true;
        return GPUTOPK_OK;
    }
    struct token id;
    struct token error;
    if (type.natural != MESSAGE_REPLY || list.size != 4 || !take(&message, TOKEN_NATURAL, &id, &payload) ||
        id.natural > UINT32_MAX || !cursor_take(&message, &error, &payload) ||
        (error.kind != TOKEN_NIL && error.kind != TOKEN_BYTES)) {
        return malformed(failure, "it is not [1, id, error, result]");
    }
    answer->id = (uint32_t)id.natural;
    if (error.kind == TOKEN_BYTES) {
        answer->error = payload;
    } else {
        answer->result = message;
    }
    return GPUTOPK_OK;
}

/* The daemon has already escaped what it quotes, so only bytes that could steer a terminal are replaced. */
static void copy_printable(char *out, size_t out_size, struct span text)
{
    size_t size = text.size < out_size ? text.size : out_size - 1;
    for (size_t i = 0; i < size; i++) {
        out[i] = (char)(text.bytes[i] >= ' ' && text.bytes[i] <= '~' ? text.bytes[i] : '?');
    }
    out[size] = '\0';
}

gputopk_status answer_failure(struct span error, struct failure *failure)
{
    failure->status = GPUTOPK_INTERNAL;
    const uint8_t *colon = memmem(error.bytes, error.size, ": ", 2);
    uint32_t code;
    if (colon && name_parse(NAMES_STATUS, (const char *)error.bytes, (size_t)(colon - error.bytes), &code) &&
        failure_is_code(code)) {
        failure->status = code;
        error = (struct span){colon + 2, error.size - (size_t)(colon + 2 - error.bytes)};
    }
    copy_printable(failure->text, sizeof failure->text, error);
    return failure->status;
}

static bool take_value(struct span *rest, struct answer_entry *entry)
{
    if (!cursor_take(rest, &entry->token, &entry->payload)) {
        return false;
    }
    uint64_t tokens_owed = token_item_count(entry->token);
    bool is_whole = cursor_pass(rest, &tokens_owed, &(size_t){0}) == ANSWER_WHOLE;
    entry->payload.size = (size_t)(rest->bytes - entry->payload.bytes);
    return is_whole;
}

bool answer_take_entry(struct span *items, struct span *key, struct answer_entry *entry)
{
    struct token token;
    return take(items, TOKEN_BYTES, &token, key) && take_value(items, entry);
}

gputopk_status answer_map(struct span result, const char *const *keys, size_t count,
                          struct answer_entry *entries, struct failure *failure)
{
    memset(entries, 0, count * sizeof *entries);
    struct token map;
    struct span key;
    if (!take(&result, TOKEN_MAP, &map, &key)) {
        return malformed(failure, "the result is not a map");
    }
    for (uint64_t left = map.size; left > 0; left--) {
        struct answer_entry entry;
        if (!answer_take_entry(&result, &key, &entry)) {
            return malformed(failure, "the result has a broken entry");
        }
        for (size_t i = 0; i < count; i++) {
            if (key.size == strlen(keys[i]) && memcmp(key.bytes, keys[i], key.size) == 0) {
                entries[i] = entry;
                break;
            }
        }
    }
    return GPUTOPK_OK;
}

struct span answer_bytes(const struct answer_entry *entry)
{
    return entry->token.kind == TOKEN_BYTES ? entry->payload : (struct span){0};
}

int64_t answer_natural(const struct answer_entry *entry)
{
    bool fits = entry->token.kind == TOKEN_NATURAL && entry->token.natural <= INT64_MAX;
    return fits ? (int64_t)entry->token.natural : -1;
}

uint32_t answer_name(const struct answer_entry *entry, enum name_set set)
{
    struct span text = answer_bytes(entry);
    uint32_t value;
    return text.bytes && name_parse(set, (const char *)text.bytes, text.size, &value) ? value : 0;
}

int64_t answer_natural_at(const struct answer_entry *list, size_t index)
{
    struct span items = list->payload;
    struct answer_entry item;
    for (size_t i = 0; list->token.kind == TOKEN_LIST && take_value(&items, &item); i++) {
        if (i == index) {
            return answer_natural(&item);
        }
    }
    return -1;
}

gputopk_status answer_region(struct span result, uint64_t *region, struct failure *failure)
{
    struct answer_entry entry;
    if (answer_map(result, (const char *const[]){"region"}, 1, &entry, failure) ||
        entry.token.kind != TOKEN_NATURAL) {
        return malformed(failure, "the result of attach names no region");
    }
    *region = entry.token.natural;
    return GPUTOPK_OK;
}
