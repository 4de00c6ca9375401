#include "client/lib/deadline.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t deadline_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t deadline_in(uint32_t timeout_ms)
{
    return timeout_ms == 0 ? DEADLINE_NEVER : deadline_now() + timeout_ms * NS_PER_MS;
}

bool deadline_passed(int64_t deadline)
{
    return deadline != DEADLINE_NEVER && deadline_now() >= deadline;
}

struct timespec deadline_left(int64_t deadline)
{
    int64_t left = deadline - deadline_now();
    if (left <= 0) {
        return (struct timespec){0};
    }
    return (struct timespec){.tv_sec = left / NS_PER_S, .tv_nsec = left % NS_PER_S};
}

void deadline_sleep(int64_t deadline)
{
    while (!deadline_passed(deadline)) {
        struct timespec left = deadline_left(deadline);
        nanosleep(&left, NULL);
    }
}
