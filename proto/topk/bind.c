/* From references to addresses. */
#include "proto/topk/decoder.h"

#include <inttypes.h>

static bool check_bounds(enum topk_slot slot, const struct reference *reference,
                         const struct region_view *region, struct failure *failure)
{
    if (!region->base) {
        return REFUSE(failure, "%s: region %" PRIu64 " is not attached to this connection",
                      topk_slot_name(slot), reference->region);
    }
    if (reference->offset > region->size || reference->size > region->size - reference->offset) {
        return REFUSE(failure,
                      "%s: must lie within the %" PRIu64 " bytes of region %" PRIu64 ", got offset %" PRIu64
                      " and size %" PRIu64,
                      topk_slot_name(slot), region->size, reference->region, reference->offset,
                      reference->size);
    }
    return true;
}

static bool settle_device(struct topk *topk, enum topk_slot slot, int device, struct failure *failure)
{
    if (device == TOPK_HOST) {
        return true;
    }
    if (topk->backend == GPUTOPK_BACKEND_CPU) {
        return REFUSE(failure, "backend: must be auto or gpu, since %s lies on a GPU", topk_slot_name(slot));
    }
    if (topk->device != TOPK_HOST && topk->device != device) {
        return REFUSE(failure, "%s: lies on GPU %d and another reference on GPU %d; all must lie on one",
                      topk_slot_name(slot), device, topk->device);
    }
    topk->device = device;
    return true;
}

/* Both lie within their regions, so their ends cannot overflow. */
static bool ranges_meet(const struct reference *a, const struct reference *b)
{
    return a->size && b->size && a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* The outputs are the last slots, so comparing each with those before it covers every pair that matters. */
static bool check_no_overlap(const struct reference *references, const struct region_view *regions,
                             enum topk_slot out, struct failure *failure)
{
    for (enum topk_slot other = 0; other < out; other++) {
        if (references[other].present && regions[other].device == regions[out].device &&
            regions[other].identity == regions[out].identity &&
            ranges_meet(&references[other], &references[out])) {
            return REFUSE(failure, "%s: must not overlap %s", topk_slot_name(out), topk_slot_name(other));
        }
    }
    return true;
}

static void point_job(gputopk_job *job, enum topk_slot slot, void *address)
{
    switch (slot) {
    case TOPK_DATA:
        job->data = address;
        break;
    case TOPK_MASK:
        job->mask = address;
        break;
    case TOPK_IDS:
        job->ids = address;
        break;
    case TOPK_OUT_INDICES:
        job->indices = address;
        break;
    default:
        job->values = address;
        break;
    }
}

gputopk_status topk_bind(struct topk *topk, const struct region_view regions[TOPK_SLOTS],
                         struct failure *failure)
{
    for (enum topk_slot slot = 0; slot < TOPK_SLOTS; slot++) {
        const struct reference *reference = &topk->references[slot];
        if (!reference->present) {
            continue;
        }
        if (!check_bounds(slot, reference, &regions[slot], failure) ||
            !settle_device(topk, slot, regions[slot].device, failure) ||
            (slot >= TOPK_OUT_INDICES && !check_no_overlap(topk->references, regions, slot, failure))) {
            return failure->status;
        }
        point_job(&topk->job, slot, (uint8_t *)regions[slot].base + reference->offset);
    }
    return GPUTOPK_OK;
}
