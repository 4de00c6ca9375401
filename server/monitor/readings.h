/* The daemon's single numbers at one moment. `stats` and /metrics both report this list, so they agree. */
#ifndef SERVER_MONITOR_READINGS_H
#define SERVER_MONITOR_READINGS_H

#include "server/engine/engine.h"

enum { READINGS_MAX = 40 };

struct server;

struct reading {
    const char *key; /* in `stats` */
    uint64_t value;
    const char
        *metric; /* after "gpu_topkd_", a counter if it ends in "_total"; NULL if it has labels there */
    const char *help;
};

struct readings {
    struct reading items[READINGS_MAX];
    size_t count;
    struct engine_stats engine; /* whence some of them came */
};

/* For the loop. */
void readings_take(const struct server *server, struct readings *readings);

#endif
