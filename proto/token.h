/* MessagePack, one token at a time. msgpack-c's own reader cannot stop inside a message without allocating
 * all that the message declares, nor leave a payload where it lies. */
#ifndef PROTO_TOKEN_H
#define PROTO_TOKEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TOKEN_MAX_HEAD_SIZE 9

enum token_kind {
    TOKEN_NIL,
    TOKEN_BOOL,
    TOKEN_NATURAL,  /* an integer of 0 or more, however it was encoded */
    TOKEN_NEGATIVE, /* an integer below 0 */
    TOKEN_FLOAT,
    TOKEN_BYTES, /* str or bin */
    TOKEN_EXT,
    TOKEN_LIST,
    TOKEN_MAP,
    TOKEN_INVALID
};

/* A token is a head of 1 to 9 bytes. A payload or a container's items may follow it. */
struct token {
    enum token_kind kind;
    union {
        bool flag;
        uint64_t natural;
        int64_t negative;
        double real;
        uint64_t size; /* bytes of payload (an ext's with its type), items of a list, or pairs of a map */
    };
};

/* Reads a head whose first byte is from 0xc0 to 0xdf. */
struct token token_read_tagged(const uint8_t *head);

static inline size_t token_head_size(uint8_t first)
{
    static const uint8_t tagged[32] = {1, 1, 1, 1, 2, 3, 5, 2, 3, 5, 5, 9, 2, 3, 5, 9,
                                       2, 3, 5, 9, 1, 1, 1, 1, 1, 2, 3, 5, 3, 5, 3, 5};
    return first >= 0xc0 && first < 0xe0 ? tagged[first - 0xc0] : 1;
}

/* `head` has token_head_size(head[0]) bytes. */
static inline struct token token_read(const uint8_t *head)
{
    uint8_t first = head[0];
    if (first < 0x80) {
        return (struct token){TOKEN_NATURAL, .natural = first};
    }
    if (first < 0xa0) {
        return (struct token){first < 0x90 ? TOKEN_MAP : TOKEN_LIST, .size = first & 0x0fU};
    }
    if (first < 0xc0) {
        return (struct token){TOKEN_BYTES, .size = first & 0x1fU};
    }
    if (first < 0xe0) {
        return token_read_tagged(head);
    }
    return (struct token){TOKEN_NEGATIVE, .negative = first - 0x100};
}

static inline bool token_is_number(struct token token)
{
    return token.kind == TOKEN_NATURAL || token.kind == TOKEN_NEGATIVE || token.kind == TOKEN_FLOAT;
}

static inline uint64_t token_payload_size(struct token token)
{
    return token.kind == TOKEN_BYTES || token.kind == TOKEN_EXT ? token.size : 0;
}

/* The tokens that lie directly within this one. */
static inline uint64_t token_item_count(struct token token)
{
    if (token.kind == TOKEN_MAP) {
        return 2 * token.size;
    }
    return token.kind == TOKEN_LIST ? token.size : 0;
}

/* A whole float of magnitude up to 2^53 as the integer that it stands for; any other token as it is. */
struct token token_as_integer(struct token token);

/* A number as the nearest double, or the nearest float. */
double token_to_double(struct token number);
float token_to_float(struct token number);

#endif
