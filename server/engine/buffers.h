/* The pinned memory that the engine lends for requests and results: one slab, handed out in runs of blocks.
 */
#ifndef SERVER_ENGINE_BUFFERS_H
#define SERVER_ENGINE_BUFFERS_H

#include "server/engine/memory.h"

#include <pthread.h>

enum { BUFFERS_MAX_BLOCKS = 1024 };

struct buffers {
    struct engine_memory slab;
    pthread_mutex_t lock;
    bool lent[BUFFERS_MAX_BLOCKS];
};

/* A zeroed pool has nothing to lend, and stays so if the budget or the driver has no room. */
void buffers_open(struct buffers *buffers, struct hub *hub, int ordinal);
void buffers_close(struct buffers *buffers, struct hub *hub);

void *buffers_take(struct buffers *buffers, size_t size);
void buffers_give(struct buffers *buffers, void *buffer, size_t size);

/* The slab if `address` lies in it, or else NULL. */
const struct engine_memory *buffers_find(const struct buffers *buffers, const void *address);

#endif
