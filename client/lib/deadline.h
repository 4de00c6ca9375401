/* Moments on the monotonic clock, in nanoseconds. A call without a timeout never reads the clock. */
#ifndef CLIENT_LIB_DEADLINE_H
#define CLIENT_LIB_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define DEADLINE_NEVER INT64_MAX

int64_t deadline_now(void);

/* So long from now; DEADLINE_NEVER for 0. */
int64_t deadline_in(uint32_t timeout_ms);

bool deadline_passed(int64_t deadline);

/* The time until a deadline that is not DEADLINE_NEVER, or zero once it has passed. */
struct timespec deadline_left(int64_t deadline);

void deadline_sleep(int64_t deadline);

static inline int64_t deadline_earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

#endif
