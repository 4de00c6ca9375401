/* One pass over a snapshot, for queries from any number of searches.
 *
 * A scan gathers its queries into one job, runs that on each part of the snapshot, and merges the parts'
 * winners into the searches' matches. A part is the rows that have one centre and lie in one place. Only the
 * loop calls these. */
#ifndef SERVER_OPS_SEARCH_SCAN_H
#define SERVER_OPS_SEARCH_SCAN_H

#include "server/memory/block.h"
#include "server/ops/search/operation.h"
#include "server/ops/search/search.h"

#include <math.h>

struct scan_part {
    struct scan *scan;
    const struct slice *slices;
    struct search_work work;
    struct errand errand;
    struct engine_task task;
};

struct scan {
    struct engine *engine;
    struct block_pool *blocks;
    struct lane *lane;
    void (*done)(struct scan *scan);

    /* What it has taken. Queries of one search follow each other. */
    const struct snapshot *snapshot;
    struct scan_query {
        struct search *search;
        int64_t number;
        bool is_unfit; /* found so by the scan, which searched for a stand-in */
    } queries[SEARCH_MAX_QUERIES];
    struct search_job job; /* all but the rows and the result; until it is gathered, only the counts */
    bool on_cpu;

    /* The outcome. */
    bool used_gpu;
    uint64_t scored;
    struct failure failure;

    /* Private. */
    struct errand errand;
    struct block *block;
    float *vectors; /* room for the queries */
    bool has_imported;
    size_t running;
    size_t part_count;
    struct scan_part parts[];
};

size_t scan_count_parts(const struct snapshot *snapshot, bool on_cpu);

/* An empty scan of the search's snapshot and on its backend, for the caller to fill in and to free; or NULL.
 */
struct scan *scan_create(const struct search *search, bool is_exhaustive);

void scan_take(struct scan *scan, struct search *search, int64_t number);

/* Those in the request's lists that a scan holds once, however many of its queries it takes. */
int64_t scan_shared_numbers(const struct search_request *request);

/* The memory that it needs for what it has taken. */
size_t scan_size(const struct scan *scan);

/* `done` is called later. After a success, the count of each query is set, perhaps to SEARCH_GAVE_UP. */
void scan_start(struct scan *scan);

/* ---- The two steps that may leave the loop ---- */

static inline float scan_worst_score(const struct scan *scan)
{
    return scan->job.space.metric == GPUTOPK_L2 ? INFINITY : -INFINITY;
}

void scan_gather(struct scan *scan, void *memory);
void scan_scatter(struct scan *scan);

/* Points a part at its rows and its queries, as the CPU or its GPU is to see them. */
void scan_part_aim(struct scan_part *part, bool on_gpu);

#endif
