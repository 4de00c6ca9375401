/* What the daemon says of one collection. Each function returns false after printing why. */
#ifndef CLI_COLLECTION_DESCRIPTION_H
#define CLI_COLLECTION_DESCRIPTION_H

#include <gputopk/collections.h>

#include <stdbool.h>

struct description {
    bool exists; /* the rest is zero if not */
    int64_t dimension;
    int64_t count;
    uint32_t metric;
    uint32_t dtype;
};

bool description_find(gputopk_client *client, const char *collection, struct description *description);

/* The same, but it is a failure that there is no such collection. */
bool description_require(gputopk_client *client, const char *collection, struct description *description);

/* Whether the vectors of the file at `path`, which have `dimension` elements, suit the collection. */
bool description_check_dimension(const struct description *description, const char *path, size_t dimension);

#endif
