/* Timing one search, from its first launch until its results are in pinned host memory. */
#ifndef TESTS_BENCH_SEARCH_MEASURE_H
#define TESTS_BENCH_SEARCH_MEASURE_H

#include "tests/bench/search/corpus.h"

enum { MEASURE_MAX_K = SEARCH_MAX_SCAN_K };

struct measure_spec {
    int64_t queries; /* up to SEARCH_MAX_QUERIES */
    int64_t k;
    int64_t filters; /* which the queries take in turn */
    int64_t passing; /* of the CORPUS_VALUES, for each filter */
};

struct measurement {
    double microseconds; /* the median, with exhaustive jobs where the scan gave up */
    int64_t scored;      /* rows for each query, on average */
    int64_t given_up;
};

void measure_start(void);

/* Ends the program if a result is not that of an exhaustive job. */
struct measurement measure(const struct corpus *corpus, struct measure_spec spec);

#endif
