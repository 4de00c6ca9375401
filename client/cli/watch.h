/* `stats --watch`: a line of rates and levels at each interval. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include <gputopk/client.h>

#include <stdbool.h>

struct watch {
    uint32_t interval_ms;
    uint32_t count; /* lines to print; 0 means no end */
    uint32_t json;  /* nonzero makes each line a JSON object */
};

/* Returns false after printing why. */
bool watch_run(gputopk_client *client, const struct watch *watch);

#endif
