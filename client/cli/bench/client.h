/* One client of the load. One thread makes all the calls on it. */
#ifndef CLIENT_CLI_BENCH_CLIENT_H
#define CLIENT_CLI_BENCH_CLIENT_H

#include "client/cli/bench/load.h"

#include <stdatomic.h>

/* Zero it, then set the first three fields. */
struct bench_client {
    const struct bench_setup *setup;
    gputopk_client *connection; /* borrowed; a shared buffer stays with it until it is closed */
    uint64_t seed;
    struct bench_tally tally; /* of the last bench_client_run(), without `seconds` */
    _Atomic uint64_t replies; /* so far in that run, for any thread to read */

    /* For the method's `open` to set. */
    void *state;
    unsigned input_count;

    /* Private. */
    struct bench_slot *slots; /* one for each request that may be in flight */
    struct bench_slot *free_slot;
};

/* What is particular to one kind of request. `slot` is below the setup's depth, and is the request's tag. */
struct bench_method {
    /* Makes the client's data. `close`, unless it is NULL, is called even if this fails. */
    gputopk_status (*open)(struct bench_client *client, struct failure *failure);
    void (*close)(struct bench_client *client);

    /* Comes before each request, off the clock. It may be NULL. */
    gputopk_status (*prepare)(struct bench_client *client, unsigned slot, struct failure *failure);

    /* Returns the library's status. */
    gputopk_status (*submit)(struct bench_client *client, unsigned input, unsigned slot);

    /* Verifies a reply, and adds it to the tally's `on_gpu` and `changed`. */
    gputopk_status (*check)(struct bench_client *client, unsigned input, unsigned slot,
                            gputopk_result *result, struct failure *failure);

    /* Prints the start of the report's first line, or its first keys, with a comma after. */
    void (*describe)(const void *request, bool json);
};

int64_t bench_now_ns(void);

/* For methods: each sets a failure and returns its status. The first passes on that of a library call. */
gputopk_status bench_from_library(gputopk_status status, struct failure *failure);
gputopk_status bench_wrong_reply(struct failure *failure);
gputopk_status bench_no_memory(struct failure *failure);

/* Fails unless a reply's transport is the setup's. */
gputopk_status bench_check_transport(const struct bench_setup *setup, uint32_t transport,
                                     struct failure *failure);

/* Close the client even if this fails. */
gputopk_status bench_client_open(struct bench_client *client, struct failure *failure);

/* Keeps the pipeline full until the clock reaches `*until_ns`, which another thread may bring forward, and
 * then collects what is in flight. */
gputopk_status bench_client_run(struct bench_client *client, const _Atomic int64_t *until_ns,
                                struct failure *failure);

/* After a failure requests may be pending, whose data is now gone: the connection is only fit to close. */
void bench_client_close(struct bench_client *client);

#endif
