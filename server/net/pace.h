/* Tells a slow transfer from a stalled one.
 *
 * In each timeout a peer must move a 64th of the bytes that we hold for it, and at least one. A slow link
 * gets through, but a trickle cannot keep a large buffer for ever. */
#ifndef SERVER_NET_PACE_H
#define SERVER_NET_PACE_H

#include <stdbool.h>
#include <stdint.h>

#define PACE_NEVER UINT64_MAX

/* Starts zeroed. */
struct pace {
    bool waiting;
    uint64_t since_ms;
    uint64_t moved_bytes; /* since then; the user adds to it */
};

/* Returns the time by which the peer must have moved more, or PACE_NEVER unless we are `waiting` for it. */
static inline uint64_t pace_deadline(struct pace *pace, bool waiting, uint64_t held_bytes, uint64_t now_ms,
                                     uint64_t timeout_ms)
{
    if (!pace->waiting || pace->moved_bytes > held_bytes / 64) {
        pace->since_ms = now_ms;
        pace->moved_bytes = 0;
    }
    pace->waiting = waiting;
    return waiting ? pace->since_ms + timeout_ms : PACE_NEVER;
}

#endif
