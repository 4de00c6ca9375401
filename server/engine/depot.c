#include "server/engine/depot.h"

#include "server/engine/gpu_backend.h"

void *depot_alloc(struct depot *depot, size_t size)
{
    struct hub *hub = depot->stream->hub;
    int ordinal = depot->stream->config.ordinal;
    if (hub->faulted) {
        return NULL;
    }
    void *memory = NULL;
    enum device_status status = hub->driver->use(ordinal);
    status = status == DEVICE_OK ? hub->driver->alloc(size, &memory) : status;
    if (status == DEVICE_LOST) {
        hub_fault(hub, ordinal, hub->driver->error());
    }
    return status == DEVICE_OK ? memory : NULL;
}

void depot_release(struct depot *depot, void *memory)
{
    const struct device_driver *driver = depot->stream->hub->driver;
    driver->use(depot->stream->config.ordinal);
    driver->release(memory);
}

struct engine_memory *depot_pin(struct depot *depot, void *base, size_t size)
{
    return memory_pin(depot->stream->hub, depot->stream->config.ordinal, base, size, false);
}

gputopk_status depot_copy(struct depot *depot, enum device_direction direction, void *to, const void *from,
                          size_t size, struct failure *failure)
{
    if (depot->stream->hub->faulted) {
        return hub_explain_fault(failure);
    }
    pthread_mutex_lock(&depot->lock);
    gputopk_status status = gpu_stream_copy(depot->stream, direction, to, from, size, failure);
    pthread_mutex_unlock(&depot->lock);
    return status;
}
