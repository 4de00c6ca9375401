/* Latencies, in fixed memory however long the run: each is kept to within 0.4%. */
#ifndef CLIENT_CLI_BENCH_HISTOGRAM_H
#define CLIENT_CLI_BENCH_HISTOGRAM_H

#include <stdint.h>

#define BENCH_HISTOGRAM_STEP_BITS 7 /* a power of two is cut into 128 steps */
#define BENCH_HISTOGRAM_BUCKETS ((64 - BENCH_HISTOGRAM_STEP_BITS + 1) << BENCH_HISTOGRAM_STEP_BITS)

/* All zero is empty. */
struct bench_histogram {
    uint64_t count;
    uint64_t greatest;
    uint64_t buckets[BENCH_HISTOGRAM_BUCKETS];
};

void bench_histogram_add(struct bench_histogram *histogram, uint64_t value);
void bench_histogram_merge(struct bench_histogram *into, const struct bench_histogram *from);

/* The least value that `percent` of all do not exceed; 0 if there are none. */
uint64_t bench_histogram_percentile(const struct bench_histogram *histogram, unsigned percent);

#endif
