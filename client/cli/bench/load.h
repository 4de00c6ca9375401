/* Running the load: a thread for each client, each with its own connection.
 *
 * A client takes turns among a few inputs that have different answers, so a reply that reaches the wrong
 * request or the wrong client is caught. The answer to each input is settled before the clock starts; from
 * then on, every reply must equal it. */
#ifndef CLIENT_CLI_BENCH_LOAD_H
#define CLIENT_CLI_BENCH_LOAD_H

#include "client/cli/bench/histogram.h"
#include "proto/failure.h"

#include <gputopk/client.h>

struct bench_setup {
    gputopk_client **connections; /* one for each client; borrowed */
    const struct bench_method *method;
    const void *request; /* the method's own struct */
    size_t bytes;        /* of one request's data */
    int64_t queries;     /* in one request, if it is a search */
    uint32_t transport;  /* gputopk_transport, but not staged */
    uint32_t backend;
    unsigned clients;
    unsigned depth; /* requests that each client keeps in flight */
    uint32_t duration_ms;
};

struct bench_tally {
    struct bench_histogram latency_ns; /* of the verified replies */
    uint64_t on_gpu;
    uint64_t overloaded;
    uint64_t changed; /* replies that differ from the answer, and name another version of the collection */
    double seconds;
};

/* Called a few times a second while the clock runs, on the caller's thread. */
typedef void bench_progress(const struct bench_setup *setup, double seconds, uint64_t replies);

/* Runs the load, after a short warm-up. SIGINT or SIGTERM ends the timed part early, and is no failure. A
 * wrong reply fails with GPUTOPK_INTERNAL. `progress` may be NULL. */
gputopk_status bench_load_run(const struct bench_setup *setup, bench_progress *progress,
                              struct bench_tally *tally, struct failure *failure);

#endif
