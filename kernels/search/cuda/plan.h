/* How a search runs on a GPU, from its sizes alone. */
#ifndef KERNELS_SEARCH_CUDA_PLAN_H
#define KERNELS_SEARCH_CUDA_PLAN_H

#include "kernels/search/cuda/task.h"

struct search_gpu {
    uint32_t multiprocessors;
    uint32_t shared_bytes; /* the most for a block */
    bool has_wide_scan;
};

/* Lets a test force a path. What is zero is chosen as usual. */
struct search_wishes {
    struct search_gpu gpu; /* a lesser one */
    uint32_t width;        /* the most queries for a block of the scan */
    uint32_t sample_tiles;
    float sample_share; /* too small a one makes for rash guesses */
    uint32_t survivor_room;
    uint32_t entry_room;
    uint32_t scorers;
};

/* The launch of a sample or a scan. */
struct search_pass {
    uint32_t kernel;
    uint32_t width;
    uint32_t threads;
    uint32_t shared_bytes;
    uint32_t groups; /* of queries, each of which reads all the codes */
    uint32_t blocks; /* for each group */
};

struct search_plan {
    struct search_task task;
    size_t scratch_bytes;
    struct search_pass sample, scan;
    uint32_t scorers;   /* blocks that score each query's survivors */
    uint32_t finishers; /* threads that sort each query's winners */
};

/* `scratch` may be NULL, to learn its size. */
void search_plan_job(const struct search_job *job, const struct search_wishes *wishes, void *scratch,
                     struct search_plan *plan);

#endif
