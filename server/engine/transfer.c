#include "server/engine/transfer.h"

#include "server/base/thread.h"

#include <string.h>

/* Polling answers some 30 microseconds sooner than sleeping, which stops mattering after this long. */
#define SPIN_NS (2 * MILLISECOND_NS)
#define NAP_NS (50 * MICROSECOND_NS)

enum device_status transfer_wait(struct transfer *transfer)
{
    uint64_t spin_until_ns = thread_now_ns() + SPIN_NS;
    enum device_status status = DEVICE_BUSY;
    while ((status = transfer->hub->driver->poll(transfer->stream)) == DEVICE_BUSY) {
        if (transfer->hub->faulted) {
            return DEVICE_LOST;
        }
        if (thread_now_ns() < spin_until_ns) {
            thread_relax();
        } else {
            thread_nap(NAP_NS);
        }
    }
    transfer->enqueued = 0;
    transfer->pulse++;
    return status;
}

static enum device_status enqueue(struct transfer *transfer, enum device_direction direction, void *to,
                                  const void *from, size_t size)
{
    struct hub *hub = transfer->hub;
    *(direction == DEVICE_TO_GPU ? &hub->bytes_to_gpu : &hub->bytes_from_gpu) += size;
    transfer->enqueued += size;
    return hub->driver->copy(transfer->stream, direction, to, from, size);
}

/* No copy crosses from one step of pinning into the next. And no more than a step is ever enqueued, since the
 * copies of other streams queue behind it. */
static enum device_status copy_pinned(struct transfer *transfer, enum device_direction direction,
                                      unsigned char *to, const unsigned char *from, size_t size,
                                      const struct engine_memory *place)
{
    size_t step = transfer->hub->tuning.step_size;
    size_t first = (size_t)((direction == DEVICE_TO_GPU ? from : to) - place->base);
    enum device_status status = DEVICE_OK;
    for (size_t at = 0, part = 0; at < size && status == DEVICE_OK; at += part) {
        part = size_min(size - at, step - (first + at) % step);
        if (transfer->enqueued + part > step) {
            status = transfer_wait(transfer);
        }
        if (status == DEVICE_OK) {
            status = enqueue(transfer, direction, to + at, from + at, part);
        }
    }
    return status;
}

/* Every copy through a slot is enqueued on an idle stream. So only the slot that was used last can be in use,
 * and this one is free. */
static unsigned char *take_slot(struct transfer *transfer)
{
    transfer->next_slot ^= 1;
    return transfer->slots[transfer->next_slot];
}

void transfer_stage(struct transfer *transfer, void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
    transfer->hub->bytes_staged += size;
}

enum device_status transfer_to_gpu(struct transfer *transfer, void *to, const void *from, size_t size,
                                   const struct engine_memory *place)
{
    if (place) {
        return copy_pinned(transfer, DEVICE_TO_GPU, to, from, size, place);
    }
    enum device_status status = DEVICE_OK;
    for (size_t at = 0; at < size && status == DEVICE_OK; at += transfer->slot_size) {
        size_t part = size_min(size - at, transfer->slot_size);
        unsigned char *slot = take_slot(transfer);
        transfer_stage(transfer, slot, (const unsigned char *)from + at, part);
        status = transfer_wait(transfer);
        if (status == DEVICE_OK) {
            status = enqueue(transfer, DEVICE_TO_GPU, (unsigned char *)to + at, slot, part);
        }
    }
    return status;
}

enum device_status transfer_from_gpu(struct transfer *transfer, void *to, const void *from, size_t size,
                                     const struct engine_memory *place)
{
    if (place) {
        return copy_pinned(transfer, DEVICE_FROM_GPU, to, from, size, place);
    }
    /* Each turn starts the copy of one part, and meanwhile empties the slot of the part before. */
    const unsigned char *full = NULL;
    size_t full_size = 0;
    enum device_status status = DEVICE_OK;
    for (size_t at = 0; (at < size || full_size) && status == DEVICE_OK; at += full_size) {
        size_t part = size_min(size - at, transfer->slot_size);
        unsigned char *slot = take_slot(transfer);
        status = transfer_wait(transfer);
        if (status == DEVICE_OK && part) {
            status = enqueue(transfer, DEVICE_FROM_GPU, slot, (const unsigned char *)from + at, part);
        }
        if (status == DEVICE_OK && full_size) {
            transfer_stage(transfer, (unsigned char *)to + at - full_size, full, full_size);
        }
        full = slot;
        full_size = part;
    }
    return status;
}
