/* What the host and the search kernels agree on. A row's *number* is its place among the job's granules. */
#ifndef KERNELS_SEARCH_CUDA_TASK_H
#define KERNELS_SEARCH_CUDA_TASK_H

#include "kernels/search/bound.h"

enum {
    SEARCH_THREADS = 256,       /* in a block, but for the sample and the scans */
    SEARCH_MOST_THREADS = 1024, /* in one that finishes a query with a great k */
    SEARCH_TILE = 32,           /* rows that a warp multiplies at a time */
    SEARCH_BAND = 16,           /* queries that it multiplies them with in one instruction */
    SEARCH_MARKED_TILES = 8,    /* that it applies a filter to at a time */
    SEARCH_WIDE_STEP = 2,       /* chunks that the wide scan multiplies at a time */
    SEARCH_WARP_BYTES = 2048,   /* of shared memory, for each warp of the scan */
    SEARCH_QUERY_BYTES = 20,    /* likewise for each query, beside its codes */
    SEARCH_SORTED_BYTES = 12,   /* likewise for each entry that a block sorts */
    SEARCH_RUN = 2048,          /* entries that a block of an exhaustive job sorts */
    SEARCH_COPIES = 7,          /* the segments come first */
};

/* X(queries, warps) of a block of the sample or the scan. The narrowest reads its queries through the cache,
 * so that it serves any dimension. The others hold them in shared memory. */
#define SEARCH_SHAPES(X) X(16, 16) X(32, 16) X(64, 12) X(128, 8)
#define SEARCH_SHAPE_COUNT 4

/* Likewise for the wide scan, which takes the place of the widest of those where the GPU has it. */
#define SEARCH_WIDE_SHAPES(X) X(128, 12) X(256, 8)
#define SEARCH_WIDE_SHAPE_COUNT 2

enum search_kernel {
    SEARCH_GATHER,
    SEARCH_PREPARE,
    SEARCH_MARK,
    SEARCH_GUESS,
    SEARCH_SCORE_BEST,
    SEARCH_SCORE_REST,
    SEARCH_FINISH,
    SEARCH_SCORE_SLAB,
    SEARCH_SORT_RUNS,
    SEARCH_MERGE_RUNS,
    SEARCH_KEEP_BEST,
    SEARCH_EMIT,
    SEARCH_SAMPLE,                                    /* one for each shape */
    SEARCH_SCAN = SEARCH_SAMPLE + SEARCH_SHAPE_COUNT, /* likewise */
    SEARCH_WIDE_SCAN = SEARCH_SCAN + SEARCH_SHAPE_COUNT,
    SEARCH_KERNELS = SEARCH_WIDE_SCAN + SEARCH_WIDE_SHAPE_COUNT
};

/* Each file of kernels fills in its entries of a table of SEARCH_KERNELS. */
C_LINKAGE void search_list_prepare(const void **kernels);
C_LINKAGE void search_list_sample(const void **kernels);
C_LINKAGE void search_list_scan(const void **kernels);
C_LINKAGE void search_list_wide_scan(const void **kernels);
C_LINKAGE void search_list_rescore(const void **kernels);
C_LINKAGE void search_list_exhaustive(const void **kernels);

struct search_survivor {
    uint32_t row;
    float ceiling;
};

/* A row that has been scored. Greater is better, first by key and then by tie, and no two are equal. */
struct __attribute__((aligned(16))) search_entry {
    uint64_t tie;
    uint32_t key;
};

/* How far a query has come. It has a cache line to itself, for the sake of its counters. */
struct __attribute__((aligned(128))) search_state {
    struct search_gauge gauge;
    double square; /* of its vector */
    float bar;     /* the threshold, or a better score that k rows are guessed to reach */
    float level;   /* the bar's floor */
    uint32_t survivors;
    uint32_t entries[2]; /* from the best survivors and from the rest; or from even and odd slabs */
    uint32_t kept[2];    /* before even and odd slabs */
    unsigned long long scored;
    bool is_unfit; /* so its vector was replaced */
};

struct search_copy {
    void *to;
    const void *from;
    uint32_t words; /* of 4 bytes */
};

/* Every kernel's parameter. Its arrays lie in scratch, and a room is so much for each query. */
struct search_task {
    struct search_job job; /* pointing to the copies */
    struct search_copy copies[SEARCH_COPIES];
    uint32_t *starts; /* each segment's first granule, and then the number of granules */
    struct search_state *states;
    struct search_entry *entries;
    uint32_t entry_room;

    /* For a scan. */
    uint32_t *codes;            /* of the queries; see queries.cuh */
    uint32_t *wide_codes;       /* the same, for the wide scan */
    uint32_t *marks;            /* [tile][filter]: a bit for each row that the filter lets through */
    uint32_t *wanted;           /* [tile]: likewise for any of the queries; NULL without filters */
    unsigned long long *maxima; /* of parts of the sample: a key and a row's number, or 0 */
    struct search_survivor *survivors;
    uint32_t *cuts;      /* for each block of score_best, the least key of a ceiling that it took */
    uint32_t width;      /* of the shape */
    uint32_t wide_width; /* 0 without a wide scan */
    uint32_t maxima_room;
    uint32_t survivor_room;
    uint32_t sample_tiles;
    uint32_t sort_room;
    float sample_share; /* the chance that a row is in the sample */

    /* For an exhaustive job, which takes entry_room rows at a time. */
    struct search_entry *spare_entries;
    struct search_entry *kept, *spare_kept; /* the best so far, in order */
    uint32_t kept_room;
    uint32_t slab;
    uint32_t run; /* the length of the sorted runs among the entries */
};

/* A rank in the sample that, but about once in a million times, is no better than rank k among all rows. It
 * lies five deviations above the mean of a Poisson distribution, with an allowance for its skew. */
HOST_DEVICE uint32_t search_rank_in_sample(int64_t k, float share)
{
    float mean = (float)k * share;
    return (uint32_t)fminf(mean + 5 * sqrtf(mean) + 4, (float)k);
}

HOST_DEVICE uint32_t search_wide_chunks(uint32_t dimension)
{
    return (search_chunks(dimension) + SEARCH_WIDE_STEP - 1) / SEARCH_WIDE_STEP * SEARCH_WIDE_STEP;
}

/* How many entries beyond the best k may be sorted with them. */
HOST_DEVICE uint32_t search_sort_slack(uint32_t k)
{
    return k / 16 + 16;
}

#endif
