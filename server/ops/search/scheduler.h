/* Puts waiting searches together into scans. Only the loop calls these.
 *
 * A collection has a lane for searches of few queries, one for those of many, and one for exhaustive work, so
 * that none waits for a far larger one. A lane runs a few scans at a time. Nothing waits for a scan to
 * fill: when there is room for another, it takes what has gathered meanwhile. */
#ifndef SERVER_OPS_SEARCH_SCHEDULER_H
#define SERVER_OPS_SEARCH_SCHEDULER_H

#include "server/memory/block.h"
#include "server/ops/search/search.h"

struct scheduler {
    uint64_t scans;
    uint64_t queries;   /* that scans have answered */
    uint64_t scored;    /* rows that were scored exactly for them */
    uint64_t fallbacks; /* queries on which a GPU gave up */

    /* Private. */
    struct engine *engine;
    struct block_pool *blocks;
    LIST_HEAD(, lane) lanes; /* those that have work */
    uv_timer_t sweep;
};

/* `scheduler` is zeroed already. */
void scheduler_init(struct scheduler *scheduler, uv_loop_t *loop, struct engine *engine,
                    struct block_pool *blocks);

/* The room that the budget must have left for the scans of a search that is about to be submitted. Without
 * that, searches could fill it with their results, and none be run. */
size_t scheduler_working_size(const struct scheduler *scheduler, const struct search *search);

/* The owner's `done` is called exactly once, perhaps from here. */
void scheduler_submit(struct scheduler *scheduler, struct search *search);

#endif
