/* Seeded vectors of the kinds that try a search. */
#ifndef TESTS_KERNELS_SEARCH_VECTORS_H
#define TESTS_KERNELS_SEARCH_VECTORS_H

#include "kernels/search/job.h"
#include "tests/support/rng.h"

enum vectors_kind {
    VECTORS_ANY, /* one of the others */
    VECTORS_NORMAL,
    VECTORS_CROWDED,   /* about a large common mean */
    VECTORS_CLUSTERED, /* about a few means */
    VECTORS_ALIKE,     /* differing in their last bits */
    VECTORS_EQUAL,
    VECTORS_SMALL_INTEGERS, /* whose scores often tie */
    VECTORS_SPARSE,
    VECTORS_ALIGNED,    /* what their codes lose points the way that the others do, so the bound is tight */
    VECTORS_SCALED,     /* all at one magnitude, from subnormal to the greatest */
    VECTORS_MIXED_ROWS, /* each at its own */
    VECTORS_MIXED_ELEMENTS, /* each element at its own */
    VECTORS_KINDS
};

struct vectors {
    enum vectors_kind kind;
    uint64_t seed; /* for what all of them have in common */
};

/* Writes `count` rows that search_import() would accept. */
void vectors_draw(struct vectors source, struct rng *rng, const struct search_space *space, int64_t count,
                  void *to);

#endif
