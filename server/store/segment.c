#include "server/store/segment.h"

#include "kernels/search/codes.h"
#include "server/base/container.h"
#include "server/base/log.h"
#include "server/base/sizes.h"
#include "server/engine/depot.h"

#include <stdlib.h>
#include <unistd.h>

/* The driver gives an allocation of more than half of this a whole number of them. */
#define GPU_PAGE_SIZE (2 * MIB)

enum { ARRAY_ALIGNMENT = 256, ROWS_CODED_AT_ONCE = 4 * SEARCH_GRANULE };

size_t segment_row_size(const struct collection_settings *settings)
{
    struct search_space space = search_space_of(settings);
    return search_granule_size(&space) / SEARCH_GRANULE + (settings->attribute_count + 2) * sizeof(int64_t) +
           collection_vector_size(settings);
}

size_t segment_overhead(const struct collection_settings *settings)
{
    return ARRAY_ALIGNMENT + settings->dimension * sizeof(float) + 2 * (size_t)sysconf(_SC_PAGESIZE);
}

/* The vectors have pages of their own, so that they can be pinned. */
static struct segment_layout lay_out(const struct segment *segment)
{
    size_t rows = (size_t)segment->capacity, page = (size_t)sysconf(_SC_PAGESIZE);
    struct segment_layout layout;
    layout.columns =
        size_round_up(rows / SEARCH_GRANULE * search_granule_size(&segment->space), ARRAY_ALIGNMENT);
    layout.ends = layout.columns + rows * segment->column_count * sizeof(int64_t);
    layout.centre = layout.ends + rows * sizeof(uint64_t);
    layout.vectors = size_round_up(layout.centre + segment->space.dimension * sizeof(float), page);
    layout.size = size_round_up(layout.vectors + rows * segment_vector_size(segment), page);
    return layout;
}

struct segment *segment_create(struct storage *storage, const struct collection_settings *settings,
                               int64_t capacity, enum budget_claim claim, struct failure *failure)
{
    struct segment *segment = malloc(sizeof *segment);
    if (!segment) {
        failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
        return NULL;
    }
    *segment = (struct segment){.storage = storage,
                                .space = search_space_of(settings),
                                .column_count = settings->attribute_count + 1,
                                .capacity = capacity,
                                .gpu = ENGINE_HOST,
                                .placement = PLACED_NOWHERE,
                                .ended_from = capacity,
                                .references = 1};
    segment->layout = lay_out(segment);
    segment->host = storage_allocate(storage, segment->layout.size, 0, claim, failure);
    if (!segment->host) {
        free(segment);
        return NULL;
    }
    return segment;
}

size_t segment_device_size(const struct segment *segment, enum placement placement)
{
    size_t size = placement == PLACED_WHOLE ? segment->layout.size : segment->layout.centre;
    return size > GPU_PAGE_SIZE / 2 ? size_round_up(size, GPU_PAGE_SIZE) : size;
}

bool segment_place(struct segment *segment, size_t gpu, enum placement placement)
{
    struct budget *budget = &segment->storage->gpus[gpu];
    struct depot *depot = engine_depot(segment->storage->engine, gpu);
    size_t size = segment_device_size(segment, placement);
    if (!budget_take(budget, size, BUDGET_BULK)) {
        return false;
    }
    uint8_t *device = depot_alloc(depot, size);
    if (device && placement == PLACED_CODES) {
        segment->pinned =
            depot_pin(depot, segment_vector(segment, 0), segment->layout.size - segment->layout.vectors);
        if (!segment->pinned) {
            depot_release(depot, device);
            device = NULL;
        }
    }
    if (!device) {
        budget_give(budget, size);
        return false;
    }
    segment->device = device;
    segment->device_size = size;
    segment->gpu = (int)gpu;
    segment->placement = placement;
    return true;
}

void segment_drop(struct segment *segment)
{
    if (--segment->references == 0) {
        budget_give(&segment->storage->host, segment->layout.size);
        thread_pool_push(&segment->storage->reaper, &segment->link);
    }
}

void segment_free(struct queue_link *link)
{
    struct segment *segment = CONTAINER_OF(link, struct segment, link);
    struct storage *storage = segment->storage;
    if (segment->device) {
        depot_release(engine_depot(storage->engine, (size_t)segment->gpu), segment->device);
        budget_give(&storage->gpus[segment->gpu], segment->device_size);
    }
    engine_memory_close(storage->engine, segment->pinned);
    storage_free(segment->host, segment->layout.size);
    free(segment);
}

struct search_segment segment_view(const struct segment *segment, int64_t rows, bool on_gpu)
{
    const uint8_t *base = on_gpu ? segment->device : segment->host;
    return (struct search_segment){
        .vectors = (segment->pinned ? segment->host : base) + segment->layout.vectors,
        .codes = base,
        .columns = (const int64_t *)(base + segment->layout.columns),
        .ends = (const uint64_t *)(base + segment->layout.ends),
        .rows = rows,
        .capacity = segment->capacity,
    };
}

void segment_begin_row(struct segment *segment, int64_t row)
{
    atomic_store_explicit(&segment_ends(segment)[row], SEARCH_NEVER, memory_order_relaxed);
    segment->live++;
}

void segment_end_row(struct segment *segment, int64_t row, uint64_t version)
{
    atomic_store_explicit(&segment_ends(segment)[row], version, memory_order_relaxed);
    segment->live--;
    segment->ended_from = count_min(segment->ended_from, row);
    segment->ended_to = count_max(segment->ended_to, row + 1);
}

/* `first` counts from the start of the granule that the new rows begin in, so no two threads share one. */
static void encode_rows(void *context, int64_t first, int64_t count)
{
    struct segment *segment = context;
    first += segment->published / SEARCH_GRANULE * SEARCH_GRANULE;
    int64_t from = count_max(first, segment->published);
    search_encode(&segment->space, segment_centre(segment), segment_vector(segment, 0), from,
                  first + count - from, segment->host);
}

/* Copies items `from` up to `to` of the array at `offset`. A search may be reading them meanwhile. But a byte
 * that it heeds is either the same as before, or part of an end, which stays above its version however much
 * of it has changed. */
static void upload(struct segment *segment, size_t offset, size_t item_size, int64_t from, int64_t to)
{
    if (from >= to || segment->placement == PLACED_NOWHERE) {
        return;
    }
    struct depot *depot = engine_depot(segment->storage->engine, (size_t)segment->gpu);
    size_t at = offset + (size_t)from * item_size;
    struct failure failure;
    if (depot_copy(depot, DEVICE_TO_GPU, segment->device + at, segment->host + at,
                   (size_t)(to - from) * item_size, &failure) != GPUTOPK_OK) {
        log_limited(LOG_LEVEL_WARNING, "cannot copy vectors to a GPU, and so leaves them to the CPU: %s",
                    failure.text);
        segment->placement = PLACED_NOWHERE;
    }
}

static void publish_rows(struct segment *segment)
{
    const struct segment_layout *layout = &segment->layout;
    int64_t from = segment->published, to = segment->rows;
    storage_spread(segment->storage, to - from + from % SEARCH_GRANULE, ROWS_CODED_AT_ONCE,
                   (size_t)(to - from) * segment_vector_size(segment), encode_rows, segment);
    upload(segment, 0, search_granule_size(&segment->space), from / SEARCH_GRANULE,
           (to + SEARCH_GRANULE - 1) / SEARCH_GRANULE);
    for (int64_t column = 0; column < segment->column_count; column++) {
        int64_t start = column * segment->capacity;
        upload(segment, layout->columns, sizeof(int64_t), start + from, start + to);
    }
    upload(segment, layout->ends, sizeof(uint64_t), from, to);
    if (!segment->pinned) {
        upload(segment, layout->vectors, segment_vector_size(segment), from, to);
    }
    segment->published = to;
}

void segment_publish(struct segment *segment, const float *centre)
{
    upload(segment, segment->layout.ends, sizeof(uint64_t), segment->ended_from,
           count_min(segment->ended_to, segment->published));
    segment->ended_from = segment->capacity;
    segment->ended_to = 0;
    if (!segment->published) {
        memcpy(segment_centre(segment), centre, segment->space.dimension * sizeof *centre);
    }
    if (segment->published < segment->rows) {
        publish_rows(segment);
    }
}
