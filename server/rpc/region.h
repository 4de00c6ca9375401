/* Memory that a client shares with the daemon: a sealed memfd, or an allocation on a GPU.
 *
 * A region is counted: its session's table holds one reference, and each request that uses it another. It
 * is mapped and pinned off the loop, and unmapped there when the last reference goes. Only the loop calls
 * these. */
#ifndef SERVER_RPC_REGION_H
#define SERVER_RPC_REGION_H

#include "proto/reference.h"
#include "server/rpc/call.h"
#include "server/rpc/holes.h"

/* For all sessions together, so that clients cannot use up the process's mappings or its address space. */
enum { REGIONS_MAX_TOTAL = 16384 };
#define REGIONS_MAX_MAPPED_BYTES ((size_t)32 << 40)

struct region {
    uint64_t id;
    struct region_view view;
    struct engine_memory *memory; /* NULL if no GPU can reach it */
    bool writable;
    struct holes holes;

    /* Private. */
    struct service *service;
    size_t references;
    struct errand errand;
    struct call *call; /* the attach or detach that waits for the errand */
    struct attach_params params;
    int fd;
    size_t missing; /* bytes of pages that the memfd lacked when it came */
    bool is_open;
    struct failure failure;
};

/* A session's table. It starts zeroed. */
struct regions {
    struct region *items[PROTO_MAX_REGIONS]; /* by rising id */
    size_t count;
    uint64_t last_id;
};

/* The methods. Each answers its call, now or later. */
gputopk_status region_attach(struct call *call, const struct message *message, struct failure *failure);
gputopk_status region_detach(struct call *call, const struct message *message, struct failure *failure);

/* Uses up the descriptor of an attach that is refused, or the next attach would take it for its own. */
void region_refuse_attach(struct session *session, const struct message *message);

/* Returns a new reference to the region, or NULL if the table has no such one. */
struct region *regions_take(struct regions *regions, uint64_t id);

/* Gives up the reference in `*region`, unless it is NULL, and sets it to NULL. */
void region_drop(struct region **region);

/* What they have been charged for the pages that they lacked. */
size_t regions_charged(const struct regions *regions);

void regions_clear(struct regions *regions);

#endif
