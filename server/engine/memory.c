/* The driver holds a lock while it pins, on which every launch waits. So a region is pinned in steps, with a
 * pause after each in which the launches get their turn. */
#include "server/engine/memory.h"

#include "server/base/thread.h"

#include <stdlib.h>
#include <sys/mman.h>

#define PAUSE_NS (20 * MICROSECOND_NS)

/* Pinned pages cannot be reclaimed, so half of the budget is always left to requests. */
static bool charge_pinned(struct hub *hub, size_t size)
{
    const struct budget *budget = hub->config.budget;
    uint64_t pinned = hub->pinned_memory;
    do {
        if (size > budget->size / 2 || pinned > budget->size / 2 - size) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&hub->pinned_memory, &pinned, pinned + size));
    if (!hub_take(hub, size)) {
        hub->pinned_memory -= size;
        return false;
    }
    return true;
}

/* Or else the driver would, under its lock, which for pages never yet written takes ten times as long as
 * pinning them. It still does where the kernel is too old for this. */
static void fault_in(void *base, size_t size)
{
    (void)madvise(base, size, MADV_POPULATE_WRITE);
}

/* Unpins the first `pinned` bytes, and refunds all. */
static void unpin(struct hub *hub, const struct engine_memory *memory, size_t pinned)
{
    for (size_t at = 0; at < pinned; at += hub->tuning.step_size) {
        if (at) {
            thread_nap(PAUSE_NS);
        }
        hub->driver->unpin(memory->base + at);
    }
    if (memory->is_charged) {
        hub->pinned_memory -= memory->size;
        budget_give(hub->config.budget, memory->size);
    }
}

struct engine_memory *memory_pin(struct hub *hub, int ordinal, void *base, size_t size, bool is_charged)
{
    struct engine_memory *memory = malloc(sizeof *memory);
    if (!memory || !size || hub->faulted || (is_charged && !charge_pinned(hub, size))) {
        free(memory);
        return NULL;
    }
    *memory =
        (struct engine_memory){.base = base, .size = size, .is_charged = is_charged, .ordinal = ordinal};

    size_t pinned = 0;
    enum device_status status = hub->driver->use(ordinal);
    while (status == DEVICE_OK && pinned < size) {
        if (pinned) {
            thread_nap(PAUSE_NS);
        }
        size_t step = size_min(size - pinned, hub->tuning.step_size);
        fault_in(memory->base + pinned, step);
        status = hub->driver->pin(memory->base + pinned, step);
        pinned += status == DEVICE_OK ? step : 0;
    }
    if (status == DEVICE_OK) {
        return memory;
    }
    if (status == DEVICE_LOST) {
        hub_fault(hub, ordinal, hub->driver->error());
    }
    unpin(hub, memory, pinned);
    free(memory);
    return NULL;
}

gputopk_status memory_import(struct hub *hub, int ordinal, const uint8_t *handle,
                             struct engine_memory **memory, struct failure *failure)
{
    if (hub->faulted) {
        return hub_explain_fault(failure);
    }
    struct engine_memory *imported = malloc(sizeof *imported);
    if (!imported) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    void *base = NULL;
    size_t size = 0;
    enum device_status status = hub->driver->use(ordinal);
    if (status == DEVICE_OK) {
        status = hub->driver->import(handle, &base, &size);
    }
    if (status == DEVICE_OK) {
        *imported = (struct engine_memory){.base = base, .size = size, .on_gpu = true, .ordinal = ordinal};
        *memory = imported;
        return GPUTOPK_OK;
    }
    free(imported);
    if (status == DEVICE_REFUSED) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "handle: must name a live allocation of another process on GPU %d: %s", ordinal,
                           hub->driver->error());
    }
    return hub_explain_device(hub, ordinal, status, failure);
}

void memory_close(struct hub *hub, struct engine_memory *memory)
{
    hub->driver->use(memory->ordinal);
    if (memory->on_gpu) {
        hub->driver->release_import(memory->base);
    } else {
        unpin(hub, memory, memory->size);
    }
    free(memory);
}
