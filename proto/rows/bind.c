/* From references to addresses. */
#include "proto/rows/decoder.h"

#include <inttypes.h>

/* `gpu` is the one that the earlier references lie on. */
static bool settle_device(gputopk_backend backend, int *gpu, enum rows_slot slot, int device,
                          struct failure *failure)
{
    if (device == TOPK_HOST) {
        return true;
    }
    if (backend == GPUTOPK_BACKEND_CPU) {
        return REFUSE(failure, "backend: must be auto or gpu, since %s lies on a GPU", rows_slot_name(slot));
    }
    if (*gpu != TOPK_HOST && *gpu != device) {
        return REFUSE(failure, "%s: lies on GPU %d and another reference on GPU %d; all must lie on one",
                      rows_slot_name(slot), device, *gpu);
    }
    *gpu = device;
    return true;
}

/* The outputs are the last slots, so comparing each with those before it covers every pair that matters. */
static bool check_no_overlap(const struct reference *references, const struct region_view *regions,
                             enum rows_slot out, struct failure *failure)
{
    for (enum rows_slot other = 0; other < out; other++) {
        if (references_overlap(&references[other], &regions[other], &references[out], &regions[out])) {
            return REFUSE(failure, "%s: must not overlap %s", rows_slot_name(out), rows_slot_name(other));
        }
    }
    return true;
}

gputopk_status rows_bind(const struct rows_request *request, const struct region_view regions[ROWS_SLOTS],
                         const void *addresses[ROWS_SLOTS], struct failure *failure)
{
    int gpu = TOPK_HOST;
    for (enum rows_slot slot = 0; slot < ROWS_SLOTS; slot++) {
        const struct reference *reference = &request->references[slot];
        if (!reference->present) {
            continue;
        }
        if (!reference_check_bounds(reference, rows_slot_name(slot), &regions[slot], failure) ||
            !settle_device(request->backend, &gpu, slot, regions[slot].device, failure) ||
            (slot >= SLOT_OUT_INDICES && !check_no_overlap(request->references, regions, slot, failure))) {
            return failure->status;
        }
        if (slot != SLOT_MASK ||
            reference->size) { /* a job would take an empty table of masks for one mask */
            addresses[slot] = (uint8_t *)regions[slot].base + reference->offset;
        }
    }
    return GPUTOPK_OK;
}
