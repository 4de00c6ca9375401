/* One version of a collection, which never changes. Any thread may read it, and the loop counts its uses. */
#ifndef SERVER_STORE_SNAPSHOT_H
#define SERVER_STORE_SNAPSHOT_H

#include "server/store/segment.h"

/* The start of a segment. */
struct slice {
    struct segment *segment;
    int64_t rows;
    int gpu; /* that can search it, or ENGINE_HOST */
    enum placement placement;
};

struct snapshot {
    size_t references;
    uint64_t version;
    int64_t count;
    int64_t rows; /* with the dead ones */
    size_t host_bytes;
    size_t gpu_bytes;
    size_t slice_count;
    struct slice slices[]; /* by centre, and then by GPU */
};

static inline size_t snapshot_size(size_t slice_count)
{
    return sizeof(struct snapshot) + slice_count * sizeof(struct slice);
}

/* Fills in the slices, counts and GPU bytes of a zeroed snapshot with room for them, and gives it one
 * reference. */
void snapshot_fill(struct snapshot *snapshot, struct segment *const *segments, size_t count);

static inline struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

/* Gives up the reference in `*snapshot`, unless it is NULL, and sets it to NULL. */
void snapshot_drop(struct snapshot **snapshot);

#endif
