/* One of the caller's arrays, and its way to the daemon:
 *
 *     ordinary memory    in the message, straight from where it lies
 *     a shared buffer    as a reference; where that cannot be, as ordinary memory
 *     a GPU              as a reference; where that cannot be, through a copy on the host */
#ifndef CLIENT_LIB_ARRAY_H
#define CLIENT_LIB_ARRAY_H

#include "client/lib/decode.h"

#include <gputopk/client.h>

struct region;
struct regions;

/* Where the daemon takes a reference to it. */
enum array_reach { REACH_NOWHERE, REACH_HOST, REACH_HOST_AND_GPU };

struct array {
    const char *name;    /* as the public header has it */
    const void *address; /* the caller's pointer; NULL if absent */
    size_t size;
    enum array_reach reach;
    bool is_output;

    /* From array_hold() on. */
    const void *host;    /* an input's bytes where the host can read them: `address`, or `copy` */
    struct region *held; /* NULL for ordinary memory */
    void *copy;
    uint64_t offset;

    /* From array_route() on. */
    bool by_reference;
    uint64_t region;
};

/* Sets its size to `rows * row + extra` elements of `width` bytes; none of these is negative. */
gputopk_status array_measure(struct array *array, int64_t rows, int64_t row, int64_t extra, size_t width,
                             struct failure *failure);

/* Fails if it has a size and no address. */
gputopk_status array_require(const struct array *array, struct failure *failure);

/* Holds the region that a measured array lies in, if any. One that reaches nowhere is then readable through
 * `host`. */
gputopk_status array_hold(struct array *array, struct regions *regions, struct failure *failure);

/* Chooses how it travels on the present connection, attaching its region if need be. */
gputopk_status array_route(struct array *array, struct regions *regions, int64_t deadline,
                           struct failure *failure);

gputopk_transport array_transport(const struct array *array);

/* Writes an output that came in the reply to where the caller wants it. */
gputopk_status array_store(const struct array *array, struct span bytes, struct failure *failure);

/* An array that was never held is fine. */
void array_release(struct array *array);

#endif
