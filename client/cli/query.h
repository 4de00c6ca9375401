/* What the main command asks of the daemon: the settings' files and lists, loaded and fitted together.
 *
 * The library takes bare pointers, so every array's size is checked here. Values are the daemon's to check.
 */
#ifndef CLI_QUERY_H
#define CLI_QUERY_H

#include "client/cli/numbers.h"
#include "client/cli/settings.h"

struct query {
    struct numbers input;
    size_t rows;
    size_t n;
    int64_t k;
    gputopk_options options;

    /* What `options` points to. */
    struct integers ks;
    struct integers offsets;
    struct integers starts;
    struct integers lengths;
    struct integers ids;
    uint32_t *mask;

    struct lines labels;
    struct lines row_labels;
    bool recut; /* the rows are not the file's, so its names and lines do not apply */
};

/* Returns false after printing why. The caller frees the query, after a failure too. */
bool query_build(const struct settings *settings, struct query *query);

void query_free(struct query *query);

#endif
