/* The kinds of client that the soak runs. */
#ifndef TESTS_E2E_SOAK_CLIENTS_H
#define TESTS_E2E_SOAK_CLIENTS_H

#include "tests/e2e/daemon.h"

#include <stddef.h>

/* What one client has done. */
struct tally {
    uint64_t connections;
    uint64_t verified;   /* replies that matched the oracle */
    uint64_t overloaded; /* replies that said so */
    uint64_t faults;
};

struct client {
    const struct daemon *daemon;
    struct shared_collection *collection;
    const char *backend;
    double deadline; /* on clock_seconds() */
    size_t kind;
    uint64_t seed;
    struct tally tally;
};

extern const size_t client_kind_count;

const char *client_kind_name(size_t kind);

/* The kind of the client with this number: half of all clients are ordinary ones. */
size_t client_kind_of(size_t number);

/* A thread's body: connects again and again, at least once, until the deadline or a fault. */
void *client_run(void *client);

#endif
