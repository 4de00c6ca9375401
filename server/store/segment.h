/* A run of a collection's rows in host memory, and its copy on a GPU.
 *
 * Rows are only ever appended. A row that is deleted or replaced stays, and is marked with the first version
 * that lacks it; so searches of earlier versions can go on beside the writer. A segment never changes its
 * size, its centre or its memory. To change those, its rows are moved to another. */
#ifndef SERVER_STORE_SEGMENT_H
#define SERVER_STORE_SEGMENT_H

#include "kernels/search/job.h"
#include "proto/collection/settings.h"
#include "server/store/storage.h"

/* What a GPU has of a segment. */
enum placement {
    PLACED_WHOLE,
    PLACED_CODES, /* all but the vectors, which it reads from pinned host memory */
    PLACED_NOWHERE,
};

/* Where each array begins, on the host and on a GPU alike. The codes come first. */
struct segment_layout {
    size_t columns, ends, centre, vectors, size;
};

struct segment {
    /* Fixed. */
    struct storage *storage;
    struct search_space space;
    uint32_t column_count;
    int64_t capacity;
    uint64_t centre_number; /* segments with the same number have the same centre */
    struct segment_layout layout;
    uint8_t *host;
    uint8_t *device;
    size_t device_size;
    struct engine_memory *pinned;
    int gpu;

    /* The writer's. */
    enum placement placement;
    int64_t rows;
    int64_t live;                 /* of those, the ones that the collection has */
    int64_t published;            /* and the ones that have codes, and are on the GPU */
    int64_t ended_from, ended_to; /* the rows whose ends the GPU may lack */

    atomic_size_t references;
    struct queue_link link;
};

static inline struct search_space search_space_of(const struct collection_settings *settings)
{
    return (struct search_space){settings->dimension, settings->metric, settings->dtype};
}

/* The host memory that a row takes, and the most that a segment takes besides. */
size_t segment_row_size(const struct collection_settings *settings);
size_t segment_overhead(const struct collection_settings *settings);

/* An empty segment that lies on no GPU, and of which the caller has the one reference; or NULL. */
struct segment *segment_create(struct storage *storage, const struct collection_settings *settings,
                               int64_t capacity, enum budget_claim claim, struct failure *failure);

/* The memory that it would take on a GPU. */
size_t segment_device_size(const struct segment *segment, enum placement placement);

/* Gives a new segment its memory on a GPU, if there is room. */
bool segment_place(struct segment *segment, size_t gpu, enum placement placement);

/* From any thread, and quick. With the last reference its host memory is refunded, and soon freed. */
void segment_drop(struct segment *segment);

/* For the reaper. */
void segment_free(struct queue_link *link);

static inline size_t segment_vector_size(const struct segment *segment)
{
    return segment->space.dimension * gputopk_dtype_size(segment->space.dtype);
}

static inline void *segment_vector(const struct segment *segment, int64_t row)
{
    return segment->host + segment->layout.vectors + (size_t)row * segment_vector_size(segment);
}

/* Column 0 holds the ids. */
static inline int64_t *segment_column(const struct segment *segment, uint32_t column)
{
    return (int64_t *)(segment->host + segment->layout.columns) + column * segment->capacity;
}

static inline float *segment_centre(const struct segment *segment)
{
    return (float *)(segment->host + segment->layout.centre);
}

static inline _Atomic uint64_t *segment_ends(const struct segment *segment)
{
    return (_Atomic uint64_t *)(segment->host + segment->layout.ends);
}

/* For a row that was there by then. */
static inline bool segment_has_row(const struct segment *segment, int64_t row, uint64_t version)
{
    return atomic_load_explicit(&segment_ends(segment)[row], memory_order_relaxed) > version;
}

/* The first `rows`, as the CPU's kernels see them or as its GPU's do. */
struct search_segment segment_view(const struct segment *segment, int64_t rows, bool on_gpu);

/* ---- For the writer ---- */

void segment_begin_row(struct segment *segment, int64_t row);
void segment_end_row(struct segment *segment, int64_t row, uint64_t version);

/* Makes the codes of its new rows, and brings the GPU's copy up to date. If that fails, the segment is placed
 * nowhere from then on. `centre` counts only the first time. */
void segment_publish(struct segment *segment, const float *centre);

#endif
