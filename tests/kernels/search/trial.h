/* A seeded search job in host memory, with the oracle's answer to it. */
#ifndef TESTS_KERNELS_SEARCH_TRIAL_H
#define TESTS_KERNELS_SEARCH_TRIAL_H

#include "tests/kernels/search/vectors.h"

enum { TRIAL_COLUMNS = 3 }; /* the id, an attribute from 0 to 99, and one of any size */

/* What is left at zero is drawn. */
struct trial_spec {
    struct search_space space;
    enum vectors_kind kind;
    int64_t rows;
    int64_t segments; /* at most */
    int64_t queries;
    int64_t k;
    bool
        is_plain; /* a centre that was found from the rows, and no filter, exclusion, threshold or deletion */
};

struct trial {
    uint64_t seed;
    struct trial_spec spec; /* as drawn */
    struct search_job job;  /* each of its arrays is an allocation of its own */
    struct search_job expected;
};

/* Room beyond a segment's rows is full of rubbish. */
void trial_make(struct trial *trial, uint64_t seed, struct trial_spec spec);
void trial_free(struct trial *trial);

/* Asserts that a query's outcome, ids and scores are the oracle's, bit for bit. */
void trial_check_query(const struct trial *trial, int64_t query);
void trial_check(const struct trial *trial);

#endif
