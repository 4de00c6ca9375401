/* The daemon: one event loop, and everything that it owns.
 *
 *     net/      listeners, connections, and the bytes in and out of them
 *     rpc/      what the messages mean: calls, selections, regions, tokens
 *     memory/   the budget, and the blocks that are charged to it
 *     monitor/  counters, and the HTTP endpoints
 *     system/   what systemd and a container expect of us
 *     engine/   runs selections and slow chores, on threads of its own, by way of device/
 *
 * Other threads may read `options` and use `engine` and the two budgets. All else is the loop's. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "server/lifecycle.h"
#include "server/monitor/counters.h"
#include "server/monitor/http.h"
#include "server/net/pressure.h"
#include "server/net/roster.h"
#include "server/options.h"
#include "server/rpc/keyring.h"

struct server {
    struct options options;
    uv_loop_t loop;
    uint64_t started_ms;
    struct engine *engine;
    struct mailbox mailbox;
    struct lifecycle lifecycle;

    struct budget budget;
    struct pool pool;
    struct pressure pressure;
    struct budget mapped_regions; /* address space, not memory */
    size_t region_count;

    struct list listeners;
    struct roster roster;
    struct keyring keyring;
    struct counters counters;
    struct http http;
};

/* Serves until it is told to stop or loses a GPU, and returns the exit status. If work is stuck, it ends the
 * process itself. */
int server_run(const struct options *options);

/* What one request may hold, result included. With a full backlog, its connection still leaves a quarter of
 * the budget to others. */
static inline size_t server_max_request_memory(const struct server *server)
{
    return server->budget.size / 8 * 5;
}

#endif
