/* Seeded requests of every kind, pipelined on one connection, with their replies checked as they come. */
#ifndef TESTS_E2E_VOLLEY_H
#define TESTS_E2E_VOLLEY_H

#include "tests/e2e/peer.h"
#include "tests/e2e/trial.h"

#define VOLLEY_MAX_TRIALS 16

struct volley {
    struct trial trials[VOLLEY_MAX_TRIALS];
    size_t count;
    msgpack_sbuffer bytes; /* all the requests, whose ids are their places in `trials` */
    size_t overloaded;     /* replies that said so, which is no fault */
    char fault[1200];
};

/* Each request has up to `elements`. `memory` may be NULL. */
void volley_make(struct volley *volley, uint64_t seed, size_t count, int64_t elements, const char *backend,
                 const struct shared_memory *memory);

/* Sends the requests in pieces of `piece` bytes, or 0 for as much as the socket takes, while it receives and
 * checks a reply to each. Returns false with `fault` set if one is wrong or missing. */
bool volley_exchange(struct volley *volley, struct peer *peer, size_t piece);

void volley_free(struct volley *volley);

#endif
