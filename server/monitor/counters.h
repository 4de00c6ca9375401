/* What the daemon has done since it started. It starts zeroed, and only the loop touches it. */
#ifndef SERVER_MONITOR_COUNTERS_H
#define SERVER_MONITOR_COUNTERS_H

#include "server/engine/engine.h"

/* An outcome is GPUTOPK_OK, one of the wire's failure codes, or this: dropped because its client had gone. */
enum { OUTCOME_CANCELLED = GPUTOPK_INTERNAL + 1, OUTCOMES };

/* GPUTOPK_BACKEND_AUTO stands for a request that failed before it was given to either backend. */
enum { BACKENDS = GPUTOPK_BACKEND_CPU + 1 };

enum span { SPAN_QUEUE, SPAN_RUN, SPAN_TOTAL, SPANS };

enum { HISTOGRAM_BOUNDS = 19 };
extern const uint64_t histogram_bounds_ns[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* in each bucket alone; the last has no bound */
    double sum_ns;
};

struct counters {
    uint64_t requests; /* selections handed to the engine */
    uint64_t outcomes[BACKENDS][OUTCOMES];
    uint64_t failures[OUTCOMES]; /* sent, by any method or none */
    struct histogram spans[SPANS][BACKENDS];
    uint64_t bytes_received, bytes_sent, bytes_selected;
    uint64_t connections_accepted, connections_refused, connections_dropped;
    uint64_t memory_waits;
};

/* The outcome that a client sees for any status. */
unsigned outcome_of(gputopk_status status);
const char *outcome_name(unsigned outcome);

void counters_count_failure(struct counters *counters, gputopk_status status);

/* A topk request that never reached the engine, and one that has come back from it. */
void counters_count_refusal(struct counters *counters, gputopk_status status);
void counters_count_selection(struct counters *counters, const struct engine_task *task, unsigned outcome,
                              uint64_t received_ns, uint64_t data_bytes);

#endif
