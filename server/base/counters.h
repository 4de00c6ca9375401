/* What the daemon has done since it started. It starts zeroed, and only the loop touches it. */
#ifndef SERVER_BASE_COUNTERS_H
#define SERVER_BASE_COUNTERS_H

#include "proto/failure.h"

/* An outcome is GPUTOPK_OK, one of the wire's failure codes, or this: dropped because its client had gone. */
enum { OUTCOME_CANCELLED = STATUS_COUNT, OUTCOMES };

/* GPUTOPK_BACKEND_AUTO stands for a request that failed before it was given to either backend. */
enum { BACKENDS = GPUTOPK_BACKEND_CPU + 1 };

/* The methods that run kernels are each counted by themselves. */
enum tally { TALLY_TOPK, TALLY_SAMPLE, TALLY_SEARCH, TALLY_NONE, TALLIES };

enum span { SPAN_QUEUE, SPAN_RUN, SPAN_TOTAL, SPAN_SEARCH, SPANS };

enum { HISTOGRAM_BOUNDS = 19 };
extern const uint64_t histogram_bounds_ns[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* in each bucket alone; the last has no bound */
    double sum_ns;
};

struct counters {
    uint64_t requests[TALLIES]; /* tasks handed to the engine */
    uint64_t outcomes[TALLIES][BACKENDS][OUTCOMES];
    uint64_t failures[OUTCOMES]; /* sent, by any method or none */
    struct histogram spans[SPANS][BACKENDS];
    uint64_t bytes_received, bytes_sent, bytes_selected;
    uint64_t connections_accepted, connections_refused, connections_dropped;
    uint64_t memory_waits;
};

/* A task that never reached the engine. */
static inline void counters_count_refusal(struct counters *counters, enum tally tally, gputopk_status status)
{
    counters->outcomes[tally][GPUTOPK_BACKEND_AUTO][failure_code(status)]++;
}

void histogram_add(struct histogram *histogram, uint64_t from_ns, uint64_t to_ns);

#endif
