/* Running a trial on the GPU, with each array in an allocation that ends where the array does. */
#ifndef TESTS_KERNELS_SEARCH_CUDA_REPLICA_H
#define TESTS_KERNELS_SEARCH_CUDA_REPLICA_H

#include "kernels/search/cuda/enqueue.h"
#include "tests/kernels/search/trial.h"

/* What lies in pinned host memory. */
enum pinning { PIN_NOTHING, PIN_OPERANDS, PIN_VECTORS_TOO, PINNINGS };

struct replica {
    struct trial *trial;
    struct search_job job; /* the trial's, pointing to the copies */
    void **arrays;
    size_t array_count;
};

struct replica_outcome {
    int64_t given_up;    /* queries */
    int64_t most_scored; /* rows, for one query */
};

void replica_open(struct replica *replica, struct trial *trial, enum pinning pinning);
void replica_close(struct replica *replica);

/* Runs the job with scratch and results full of rubbish. Asserts that each query has the oracle's answer,
 * unless a scan gave up on it. */
struct replica_outcome replica_run(struct replica *replica, bool is_exhaustive, struct search_wishes wishes);

#endif
