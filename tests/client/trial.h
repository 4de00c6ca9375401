/* A seeded call with any mix of options, each array in one of two memories, checked against the oracle. */
#ifndef TESTS_CLIENT_TRIAL_H
#define TESTS_CLIENT_TRIAL_H

#include <gputopk/client.h>

#define TRIAL_BYTES ((size_t)128 << 10)

/* The other memory, beside the trial's own on the heap. */
struct trial_memory {
    void *base;                                             /* TRIAL_BYTES of it, aligned to 8 */
    void *(*copy)(void *to, const void *from, size_t size); /* in either direction */
    gputopk_transport transport;                            /* what the result says of data that lies there */
};

/* Asserts that the trials from one seed up to the next all give the oracle's answer. */
void trial_run(gputopk_client *client, const struct trial_memory *memory, uint64_t from_seed,
               uint64_t to_seed);

#endif
