/* What all sessions share. The daemon fills it in; other threads may read `options` and use `engine` and the
 * budgets, and all else is the loop's. */
#ifndef SERVER_RPC_SERVICE_H
#define SERVER_RPC_SERVICE_H

#include "server/base/counters.h"
#include "server/base/options.h"
#include "server/engine/engine.h"
#include "server/memory/block.h"
#include "server/ops/search/scheduler.h"
#include "server/rpc/auth.h"
#include "server/rpc/turn.h"
#include "server/store/store.h"

enum phase {
    PHASE_SERVING,
    PHASE_LEAVING,  /* not ready, but serving until --drain-delay has passed */
    PHASE_DRAINING, /* not listening; new requests are refused while the accepted ones finish */
    PHASE_CLOSING,  /* connections send their last bytes */
};

struct service {
    uv_loop_t *loop;
    const struct options *options;
    struct mailbox *mailbox;
    struct budget *budget;
    struct block_pool *blocks;
    struct engine *engine;
    struct store *store;
    uint64_t started_ms;

    enum phase phase;
    bool faulted;
    struct failure refusal; /* why it is not ready */
    size_t accepted;        /* calls from before the drain whose replies have not gone */

    struct auth auth;
    struct scheduler scheduler;
    struct turns turns;
    struct counters counters;
    size_t session_count; /* open ones */
    size_t receiving;     /* of those, the ones with part of a message in memory */
    size_t region_count;
    struct budget mapped_regions; /* address space, not memory */
};

static inline bool service_is_ready(const struct service *service)
{
    return service->phase == PHASE_SERVING && !service->store->is_loading;
}

/* What one request may hold, result included. With a full backlog, its session still leaves a quarter of the
 * budget to others. */
static inline size_t service_max_request_memory(const struct service *service)
{
    return service->budget->size / 8 * 5;
}

#endif
