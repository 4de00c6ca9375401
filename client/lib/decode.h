/* Replies as structs: pure functions on bytes that may be anything. Only tree_decode() allocates. What they
 * return points into the bytes, at any alignment. Every failure is GPUTOPK_PROTOCOL_ERROR. */
#ifndef CLIENT_LIB_DECODE_H
#define CLIENT_LIB_DECODE_H

#include "proto/failure.h"
#include "proto/names.h"
#include "proto/token.h"

#include <stdbool.h>

struct span {
    const uint8_t *bytes; /* NULL if absent */
    size_t size;
};

/* How far a message has been followed. Zero it before each message. */
struct answer_scan {
    size_t size;
    uint64_t tokens_owed;
};

enum answer_progress { ANSWER_PARTIAL, ANSWER_WHOLE, ANSWER_MALFORMED };

/* Looks for the end of the message that starts at `bytes`; when it is whole, it has `scan->size` bytes. Call
 * it again as more arrive: it goes on from where it stopped. */
enum answer_progress answer_scan(struct answer_scan *scan, const uint8_t *bytes, size_t size);

struct answer {
    bool is_notice; /* to be ignored; nothing else is set */
    uint32_t id;
    struct span error;  /* "code: message", if the request failed */
    struct span result; /* one encoded value, if it did not */
};

/* Opens a whole message. */
gputopk_status answer_open(struct span message, struct answer *answer, struct failure *failure);

/* Sets and returns the daemon's failure, with its text made printable. A code that this release does not
 * know becomes GPUTOPK_INTERNAL, and stays in the text. */
gputopk_status answer_failure(struct span error, struct failure *failure);

/* A value in a map. All zero is nil, and stands for an absent one too. */
struct answer_entry {
    struct token token;
    struct span payload; /* of text or bytes; for a list or a map, the encoded items */
};

/* Takes a key and its value off the front of a map's items. */
bool answer_take_entry(struct span *items, struct span *key, struct answer_entry *entry);

/* Finds the entries of a map that have these keys. Keys that a later release adds are ignored. */
gputopk_status answer_map(struct span result, const char *const *keys, size_t count,
                          struct answer_entry *entries, struct failure *failure);

/* What an entry holds; if it is of another kind, an absent span, -1 and 0. */
struct span answer_bytes(const struct answer_entry *entry);
int64_t answer_natural(const struct answer_entry *entry);
uint32_t answer_name(const struct answer_entry *entry, enum name_set set);

/* Item `index` of a list of naturals, else -1. */
int64_t answer_natural_at(const struct answer_entry *list, size_t index);

/* The result of attach. */
gputopk_status answer_region(struct span result, uint64_t *region, struct failure *failure);

struct gputopk_value;

/* Copies any result into a tree, for gputopk_value_free(). Memory grows with the bytes present, never with a
 * declared size. It can also fail with GPUTOPK_NO_MEMORY. */
gputopk_status tree_decode(struct span result, struct gputopk_value **root, struct failure *failure);

#endif
