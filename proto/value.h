/* Reading the values of a message, and saying what is wrong with one. Private to proto.
 *
 * The scanner has shown that every list, map and payload is whole, so a reader that follows their sizes needs
 * no bounds. A function that returns false has filled in its `failure`. */
#ifndef PROTO_VALUE_H
#define PROTO_VALUE_H

#include "proto/field.h"
#include "proto/request.h"
#include "proto/text.h"

#include <string.h>

struct value {
    struct token token;      /* nil for a field that is absent */
    const uint8_t *contents; /* the payload of bytes, or the first item of a list or map */
    bool is_diverted;
};

struct cursor {
    const struct message *message;
    const uint8_t *at;
};

/* Points `value`, which has just been read, at its payload if that was diverted. */
void value_find_diverted(const struct message *message, struct value *value);

/* Reads the next token with its payload. After a list or a map, the next token is its first item. */
static inline struct value cursor_next(struct cursor *cursor)
{
    struct value value = {token_read(cursor->at), cursor->at + token_head_size(*cursor->at), false};
    uint64_t payload_size = token_payload_size(value.token);
    if (payload_size >= FRAME_LARGE_PAYLOAD_BYTES) {
        value_find_diverted(cursor->message, &value);
    }
    cursor->at += token_head_size(*cursor->at) + (value.is_diverted ? 0 : payload_size);
    return value;
}

/* The same, but it passes over all that a list or a map holds. */
struct value cursor_pass(struct cursor *cursor);

static inline bool value_is_present(const struct value *value)
{
    return value->token.kind != TOKEN_NIL;
}

static inline bool value_is_text(const struct value *value, const struct field *text)
{
    return value->token.kind == TOKEN_BYTES && value->token.size == text->name_size &&
           value->contents[0] == (uint8_t)text->name[0] &&
           memcmp(value->contents, text->name, text->name_size) == 0;
}

/* Whether reading them all would take more than some tens of microseconds. */
bool message_has_many_tokens(const struct message *message);

/* Finds the map of fields in a request's params; one that is left out is an empty map. */
bool message_read_params(const struct message *message, struct value *map, struct failure *failure);

/* Sets values[i] to the map's value for the schema's field i. `owner` names the map in a failure. */
bool value_read_fields(const struct message *message, const struct value *map, const char *owner,
                       const struct schema *schema, struct value *values, struct failure *failure);

/* What a value is, for the end of a message: -1, "no", a list of 3. */
struct quoted value_describe(const struct value *value);

/* Is false, having failed with "NAME: must be WANTED, got VALUE", or with "NAME: is required". */
bool value_refuse(const struct value *value, const char *name, const char *wanted, struct failure *failure);

/* An integer of 0 or more, which is required. */
bool value_read_natural(const struct value *value, const char *name, uint64_t *natural,
                        struct failure *failure);

/* The same, but it leaves `natural` as it is if the value is absent. */
bool value_read_optional(const struct value *value, const char *name, uint64_t *natural,
                         struct failure *failure);

/* Stores each scalar among the `values` of value_read_fields() in its member of `decoded`. One that is
 * absent, as an empty name is too, leaves its member as it is. */
bool value_read_scalars(const struct schema *schema, const struct value *values, void *decoded,
                        struct failure *failure);

#endif
