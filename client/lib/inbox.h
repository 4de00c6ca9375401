/* Received bytes, cut into messages. Its memory grows with what has arrived, not with what is declared. */
#ifndef CLIENT_LIB_INBOX_H
#define CLIENT_LIB_INBOX_H

#include "client/lib/decode.h"

/* All zero is an empty inbox. */
struct inbox {
    uint8_t *bytes;
    size_t capacity;
    size_t start; /* of the first message not yet taken */
    size_t end;
    struct answer_scan scan;
};

/* Frees its memory, and leaves it empty. */
void inbox_clear(struct inbox *inbox);

/* Room for the next bytes, `*size` of them; NULL if memory ran out. Messages taken before become invalid. */
uint8_t *inbox_reserve(struct inbox *inbox, size_t *size);

/* Records that so many bytes of that room were filled. */
void inbox_commit(struct inbox *inbox, size_t size);

/* Sets `*message` if the next one is whole. */
enum answer_progress inbox_take(struct inbox *inbox, struct span *message);

/* Gives back the memory of an unusually large message, once it has been taken. */
void inbox_trim(struct inbox *inbox);

#endif
