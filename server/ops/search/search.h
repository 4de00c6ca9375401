/* One request's queries, on their way through the scheduler and its scans. */
#ifndef SERVER_OPS_SEARCH_SEARCH_H
#define SERVER_OPS_SEARCH_SEARCH_H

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
    struct snapshot *snapshot; /* may be exchanged for a later one, until the search starts */
    const struct search_request *request;
    const float *queries;
    struct matches *matches; /* placed, and filled in by the search */
    struct failure *failure; /* says GPUTOPK_OK so far */
    uint64_t deadline_ns;    /* it fails if it has not started by then; 0: never */

    uint64_t started_ns; /* 0 if it never started */

    /* Private. */
    TAILQ_ENTRY(search) link;
    struct lane *lane; /* while it waits in one */
    int64_t next;      /* the first query that no scan has taken */
    int64_t running;   /* queries in scans */
    bool has_gaps;     /* a GPU gave up on some queries, whose counts say so */
    bool fills_gaps;
    bool on_cpu;
};

#endif
