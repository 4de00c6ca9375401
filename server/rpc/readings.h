/* The daemon's single numbers at one moment. `stats` and /metrics both report this list, so they agree. */
#ifndef SERVER_RPC_READINGS_H
#define SERVER_RPC_READINGS_H

#include "server/engine/engine.h"

enum { READINGS_MAX = 56 };

struct service;

struct reading {
    const char *key; /* in `stats` */
    uint64_t value;
    /* After "gpu_topkd_", and a counter if it ends in "_total". NULL if the metric has labels. */
    const char *metric;
    const char *help;
};

struct readings {
    struct reading items[READINGS_MAX];
    size_t count;
    struct engine_stats engine; /* whence some of them came */
};

/* For the loop. */
void readings_take(const struct service *service, struct readings *readings);

#endif
