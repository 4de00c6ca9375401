#include "server/store/snapshot.h"

#include <stdlib.h>

static int compare_slices(const void *one, const void *other)
{
    const struct slice *a = one, *b = other;
    if (a->segment->centre_number != b->segment->centre_number) {
        return a->segment->centre_number < b->segment->centre_number ? -1 : 1;
    }
    return a->gpu - b->gpu;
}

void snapshot_fill(struct snapshot *snapshot, struct segment *const *segments, size_t count)
{
    snapshot->references = 1;
    snapshot->slice_count = count;
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = segments[i];
        int gpu = segment->placement == PLACED_NOWHERE ? ENGINE_HOST : segment->gpu;
        segment->references++;
        snapshot->slices[i] = (struct slice){segment, segment->rows, gpu, segment->placement};
        snapshot->count += segment->live;
        snapshot->rows += segment->rows;
        snapshot->gpu_bytes += segment->device_size;
    }
    qsort(snapshot->slices, count, sizeof *snapshot->slices, compare_slices);
}

void snapshot_drop(struct snapshot **snapshot)
{
    struct snapshot *dropped = *snapshot;
    *snapshot = NULL;
    if (dropped && --dropped->references == 0) {
        for (size_t i = 0; i < dropped->slice_count; i++) {
            segment_drop(dropped->slices[i].segment);
        }
        free(dropped);
    }
}
