#include "client/cli/bench/histogram.h"

#define STEPS (1U << BENCH_HISTOGRAM_STEP_BITS)

/* A bucket is a small float: the bits dropped, and the top bits that were kept. */
static unsigned bucket_of(uint64_t value)
{
    unsigned dropped = 63 - BENCH_HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | STEPS);
    return dropped * STEPS + (unsigned)(value >> dropped);
}

static uint64_t middle_of(unsigned bucket)
{
    unsigned dropped = bucket < 2 * STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - dropped * STEPS) << dropped) + (UINT64_C(1) << dropped) / 2;
}

void bench_histogram_add(struct bench_histogram *histogram, uint64_t value)
{
    histogram->buckets[bucket_of(value)]++;
    histogram->count++;
    histogram->greatest = value > histogram->greatest ? value : histogram->greatest;
}

void bench_histogram_merge(struct bench_histogram *into, const struct bench_histogram *from)
{
    for (unsigned bucket = 0; bucket < BENCH_HISTOGRAM_BUCKETS; bucket++) {
        into->buckets[bucket] += from->buckets[bucket];
    }
    into->count += from->count;
    into->greatest = from->greatest > into->greatest ? from->greatest : into->greatest;
}

uint64_t bench_histogram_percentile(const struct bench_histogram *histogram, unsigned percent)
{
    uint64_t wanted = (histogram->count * percent + 99) / 100;
    uint64_t seen = histogram->buckets[0];
    unsigned bucket = 0;
    while (seen < wanted) {
        seen += histogram->buckets[++bucket];
    }
    uint64_t middle = middle_of(bucket);
    return middle < histogram->greatest ? middle : histogram->greatest;
}
