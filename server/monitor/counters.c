#include "server/monitor/counters.h"

#include <uv.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

const uint64_t histogram_bounds_ns[HISTOGRAM_BOUNDS] = {
    10 * US, 25 * US, 50 * US,  100 * US, 250 * US, 500 * US,  1 * MS,    2500 * US, 5 * MS,     10 * MS,
    25 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS, 1000 * MS, 2500 * MS, 5000 * MS, 10000 * MS,
};

unsigned outcome_of(gputopk_status status)
{
    switch (status) {
    case GPUTOPK_NO_MEMORY:
        return GPUTOPK_OVERLOADED;
    case GPUTOPK_DEVICE_ERROR:
        return GPUTOPK_UNAVAILABLE;
    default:
        return status < GPUTOPK_INTERNAL ? status : GPUTOPK_INTERNAL;
    }
}

const char *outcome_name(unsigned outcome)
{
    return outcome == OUTCOME_CANCELLED ? "cancelled" : gputopk_status_name((gputopk_status)outcome);
}

void counters_count_failure(struct counters *counters, gputopk_status status)
{
    counters->failures[outcome_of(status)]++;
}

void counters_count_refusal(struct counters *counters, gputopk_status status)
{
    counters->outcomes[GPUTOPK_BACKEND_AUTO][outcome_of(status)]++;
}

static void histogram_add(struct histogram *histogram, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t ns = to_ns > from_ns ? to_ns - from_ns : 0;
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && ns > histogram_bounds_ns[bucket]) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->sum_ns += (double)ns;
}

void counters_count_selection(struct counters *counters, const struct engine_task *task, unsigned outcome,
                              uint64_t received_ns, uint64_t data_bytes)
{
    gputopk_backend backend = task->ran_on;
    counters->outcomes[backend][outcome]++;
    counters->bytes_selected += outcome == GPUTOPK_OK ? data_bytes : 0;
    if (task->started_ns != 0) {
        histogram_add(&counters->spans[SPAN_QUEUE][backend], received_ns, task->started_ns);
        histogram_add(&counters->spans[SPAN_RUN][backend], task->started_ns, task->ended_ns);
        histogram_add(&counters->spans[SPAN_TOTAL][backend], received_ns, uv_hrtime());
    }
}
