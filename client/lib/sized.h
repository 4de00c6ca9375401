/* Structs from a program that was compiled against another release's header. */
#ifndef CLIENT_LIB_SIZED_H
#define CLIENT_LIB_SIZED_H

#include "proto/failure.h"

/* A public struct that can grow. It never ends in padding, which a later field could not rely on being zero.
 */
struct sized_type {
    const char *name;
    size_t first_size; /* in the first release */
    size_t size;       /* in this one */
};

/* The bytes of `type` up to the end of `field`. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* Fills `ours` from the caller's struct, which may be NULL. Fields that the caller does not know are zero.
 * Fields that we do not know must be zero, since ignoring one could change an answer in silence. */
gputopk_status sized_copy(const struct sized_type *type, void *ours, const void *theirs, size_t their_size,
                          struct failure *failure);

#endif
