#include "client/lib/inbox.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY ((size_t)64 << 10)
#define KEPT_CAPACITY ((size_t)16 << 20)
#define LEAST_ROOM 4096

void inbox_clear(struct inbox *inbox)
{
    free(inbox->bytes);
    *inbox = (struct inbox){0};
}

uint8_t *inbox_reserve(struct inbox *inbox, size_t *size)
{
    /* A message moves at most once, since it then starts at 0. */
    if (inbox->start > 0) {
        memmove(inbox->bytes, inbox->bytes + inbox->start, inbox->end - inbox->start);
        inbox->end -= inbox->start;
        inbox->start = 0;
    }
    if (inbox->capacity - inbox->end < LEAST_ROOM) {
        size_t capacity = inbox->capacity ? 2 * inbox->capacity : FIRST_CAPACITY;
        uint8_t *bytes = realloc(inbox->bytes, capacity);
        if (!bytes) {
            return NULL;
        }
        inbox->bytes = bytes;
        inbox->capacity = capacity;
    }
    *size = inbox->capacity - inbox->end;
    return inbox->bytes + inbox->end;
}

void inbox_commit(struct inbox *inbox, size_t size)
{
    inbox->end += size;
}

enum answer_progress inbox_take(struct inbox *inbox, struct span *message)
{
    const uint8_t *first = inbox->bytes + inbox->start;
    enum answer_progress progress = answer_scan(&inbox->scan, first, inbox->end - inbox->start);
    if (progress == ANSWER_WHOLE) {
        *message = (struct span){first, inbox->scan.size};
        inbox->start += inbox->scan.size;
        inbox->scan = (struct answer_scan){0};
    }
    return progress;
}

void inbox_trim(struct inbox *inbox)
{
    if (inbox->capacity > KEPT_CAPACITY && inbox->start == inbox->end) {
        inbox_clear(inbox);
    }
}
