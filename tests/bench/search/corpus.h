/* Unit vectors on the GPU, in segments as the daemon keeps them, and queries of the same kind. */
#ifndef TESTS_BENCH_SEARCH_CORPUS_H
#define TESTS_BENCH_SEARCH_CORPUS_H

#include "kernels/search/job.h"

#include <cuda_runtime_api.h>

enum {
    CORPUS_QUERIES = 1024,
    CORPUS_VALUES = 10000, /* the one attribute is drawn from as many, starting at 0 */
};

struct corpus_spec {
    const char *name;
    int64_t rows;
    uint32_t dimension;
    uint32_t metric;
    uint32_t clusters; /* their means are standard normal; without any, so are the vectors */
    float spread;      /* the deviation about a cluster's mean */
    const float *file; /* if given, the queries and then the rows */
    bool pins_vectors; /* leaves only their codes on the GPU */
};

struct corpus {
    struct corpus_spec spec;
    struct search_job job; /* with its rows filled in */
    float *queries;        /* pinned */
};

/* These end the program on a failure. */
void corpus_make(struct corpus *corpus, struct corpus_spec spec);
void corpus_free(struct corpus *corpus);
void check_cuda(cudaError_t error);
void *allocate_pinned(int64_t count, size_t size);

#endif
