/* One request's queries, on their way through the scheduler and its scans. */
#ifndef SERVER_OPS_SEARCH_SEARCH_H
#define SERVER_OPS_SEARCH_SEARCH_H

#include "kernels/search/codes.h"
#include "server/store/collection.h"

struct search;

/* What the scheduler asks of whoever started a search. It calls them on the loop. */
struct search_owner {
    bool (*is_wanted)(const struct search *search);
    bool (*may_see_later_writes)(const struct search *search);
    void (*done)(struct search *search);
};

/* Zero it, and fill in the first part. The owner holds both references, and gives them up after `done`. */
struct search {
    const struct search_owner *owner;
    struct collection *collection;
    struct snapshot *snapshot;                 /* may be exchanged for a later one, until the search starts */
    const struct search_request *request;      /* whose queries lie on the host */
    const struct engine_memory *queries_place; /* NULL unless they lie in a pinned region */
    struct matches *matches;                   /* placed; the search fills them in, if they have any width */
    struct failure *failure;                   /* says GPUTOPK_OK so far */
    uint64_t deadline_ns;                      /* it fails if it has not started by then; 0: never */

    uint64_t started_ns; /* 0 if it never started */

    /* Private. */
    TAILQ_ENTRY(search) link;
    struct lane *lane; /* while it waits in one */
    int64_t next;      /* the first query that no scan has taken */
    int64_t running;   /* queries in scans */
    int64_t unfit_end; /* 1 more than the first query that was found unfit, or 0 */
    bool has_gaps;     /* a GPU gave up on some queries, whose counts say so */
    bool fills_gaps;
    bool on_cpu;
};

/* Rounds a query to float32, and returns whether it is then fit to be searched for. Any thread may call it.
 */
static inline bool search_import_query(const struct search *search, int64_t number, float *vector)
{
    const struct vectors *queries = &search->request->queries;
    struct search_space space = search_space_of(&search->collection->settings);
    space.dtype = GPUTOPK_FLOAT32;
    size_t at = (size_t)number * space.dimension * gputopk_dtype_size(queries->dtype);
    return search_import(&space, (const uint8_t *)queries->data + at, queries->dtype, 1, vector) < 0;
}

/* Fails the search for that query, unless it has for an earlier one. */
static inline void search_refuse_query(struct search *search, int64_t number)
{
    if (!search->unfit_end || number < search->unfit_end) {
        search->unfit_end = number + 1;
        vectors_refuse_row("queries", number, search->collection->settings.metric, GPUTOPK_FLOAT32,
                           search->failure);
    }
}

#endif
