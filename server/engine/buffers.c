#include "server/engine/buffers.h"

#include <string.h>

#define BLOCK_SIZE (256 * KIB)

/* Anything smaller is staged in a few microseconds, and would waste its block. */
#define LEAST_SIZE (64 * KIB)

void buffers_open(struct buffers *buffers, struct hub *hub, int ordinal)
{
    char unused[ENGINE_MESSAGE_SIZE];
    size_t size = size_min(hub->config.budget.size / 16 / BLOCK_SIZE, BUFFERS_MAX_BLOCKS) * BLOCK_SIZE;
    void *base = size && hub->driver->use(ordinal) == DEVICE_OK ? hub_alloc_pinned(hub, size, unused) : NULL;
    if (base) {
        buffers->slab = (struct engine_memory){.base = base, .size = size, .ordinal = ordinal};
        pthread_mutex_init(&buffers->lock, NULL);
    }
}

void buffers_close(struct buffers *buffers, struct hub *hub)
{
    if (buffers->slab.base) {
        hub->driver->use(buffers->slab.ordinal);
        hub_release_pinned(hub, buffers->slab.base, buffers->slab.size);
        pthread_mutex_destroy(&buffers->lock);
    }
}

static size_t blocks_for(size_t size)
{
    return size_round_up(size, BLOCK_SIZE) / BLOCK_SIZE;
}

void *buffers_take(struct buffers *buffers, size_t size)
{
    if (size < LEAST_SIZE || size > buffers->slab.size) {
        return NULL;
    }
    size_t wanted = blocks_for(size);
    size_t run = 0;
    size_t end = 0;
    pthread_mutex_lock(&buffers->lock);
    while (run < wanted && end < blocks_for(buffers->slab.size)) {
        run = buffers->lent[end++] ? 0 : run + 1;
    }
    if (run == wanted) {
        memset(&buffers->lent[end - run], true, run);
    }
    pthread_mutex_unlock(&buffers->lock);
    return run == wanted ? buffers->slab.base + (end - run) * BLOCK_SIZE : NULL;
}

void buffers_give(struct buffers *buffers, void *buffer, size_t size)
{
    size_t first = (size_t)((unsigned char *)buffer - buffers->slab.base) / BLOCK_SIZE;
    pthread_mutex_lock(&buffers->lock);
    memset(&buffers->lent[first], false, blocks_for(size));
    pthread_mutex_unlock(&buffers->lock);
}

const struct engine_memory *buffers_find(const struct buffers *buffers, const void *address)
{
    return (uintptr_t)address - (uintptr_t)buffers->slab.base < buffers->slab.size ? &buffers->slab : NULL;
}
