/* A search as the flags of `gpu-topk search` and `gpu-topk bench search` ask for it. */
#ifndef CLI_COLLECTION_REQUEST_H
#define CLI_COLLECTION_REQUEST_H

#include "client/cli/collection/attributes.h"
#include "client/cli/numbers.h"

#include <gputopk/collections.h>

/* Zero it, then parse the flags. It points to itself, so it must not move. */
struct search_request {
    const char *collection;
    int64_t k;
    gputopk_search_options options; /* complete after search_request_build() */
    struct dialect dialect;
    struct numbers queries; /* for the caller to load */
    const char *ids_path;   /* where to save the answer */
    const char *scores_path;

    /* Private. */
    struct attribute_flags where;
    const char *allow_list;
    const char *exclude_list;
    gputopk_condition conditions[COLLECTION_MAX_ATTRIBUTES];
    struct integers values[COLLECTION_MAX_ATTRIBUTES];
    struct integers allow;
    struct integers exclude;
};

/* They fill in a struct search_request. */
extern const struct flag search_request_flags[];

/* Reads the filters' lists. This and the next return false after printing why. */
bool search_request_build(struct search_request *request);

/* Searches for all the queries, and saves the answer if the flags say so. The caller frees `*result`. */
bool search_request_run(const struct search_request *request, gputopk_client *client,
                        gputopk_result **result);

void search_request_free(struct search_request *request);

#endif
