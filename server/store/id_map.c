#include "server/store/id_map.h"

#include "server/base/sizes.h"
#include "server/base/thread.h"

#include <sys/mman.h>

enum { LEAST_COUNT = 96, ENTRIES_RELEASED_AT_ONCE = 1 << 17 };

/* The mixing is SplitMix64's. The capacity need be no power of two. */
static size_t home_of(const struct id_map *map, int64_t id)
{
    uint64_t bits = (uint64_t)id + map->seed;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (size_t)(__extension__(unsigned __int128) bits * map->capacity >> 64);
}

static size_t after(const struct id_map *map, size_t place)
{
    return place + 1 < map->capacity ? place + 1 : 0;
}

/* The place of the id's entry, or of the free one that it would take. */
static size_t probe(const struct id_map *map, int64_t id)
{
    size_t place = home_of(map, id);
    while (map->entries[place].segment && map->entries[place].id != id) {
        place = after(map, place);
    }
    return place;
}

/* Entries lie in the order of their hashes, so the new pages are filled about as the old ones are emptied.
 * Those are released on the way, and only the difference is charged. */
static gputopk_status resize(struct id_map *map, struct storage *storage, size_t count,
                             enum budget_claim claim, struct failure *failure)
{
    size_t size = id_map_size_for(size_max(count, LEAST_COUNT)), paid = size_min(size, id_map_size(map));
    struct id_map resized = {.entries = storage_allocate(storage, size, paid, claim, failure),
                             .capacity = size / sizeof *map->entries,
                             .seed = map->seed ? map->seed : thread_now_ns()};
    if (!resized.entries) {
        return failure->status;
    }
    for (size_t place = 0; place < map->capacity; place++) {
        if (map->entries[place].segment) {
            id_map_put(&resized, map->entries[place]);
        }
        if (place && place % ENTRIES_RELEASED_AT_ONCE == 0) {
            madvise(map->entries + place - ENTRIES_RELEASED_AT_ONCE,
                    ENTRIES_RELEASED_AT_ONCE * sizeof *map->entries, MADV_DONTNEED);
        }
    }
    storage_free(map->entries, id_map_size(map));
    budget_give(&storage->host, id_map_size(map) - paid);
    *map = resized;
    return GPUTOPK_OK;
}

gputopk_status id_map_reserve(struct id_map *map, struct storage *storage, size_t count, size_t spare,
                              enum budget_claim claim, struct failure *failure)
{
    return id_map_size_for(count) <= id_map_size(map) ? GPUTOPK_OK
                                                      : resize(map, storage, count + spare, claim, failure);
}

bool id_map_is_sparse(const struct id_map *map)
{
    return map->capacity > 8 * (map->count + LEAST_COUNT);
}

gputopk_status id_map_shrink(struct id_map *map, struct storage *storage, struct failure *failure)
{
    return resize(map, storage, map->count + map->count / 2, BUDGET_SMALL, failure);
}

void id_map_clear(struct id_map *map, struct storage *storage)
{
    budget_give(&storage->host, id_map_size(map));
    storage_free(map->entries, id_map_size(map));
    *map = (struct id_map){0};
}

const struct id_entry *id_map_find(const struct id_map *map, int64_t id)
{
    const struct id_entry *entry = map->count ? &map->entries[probe(map, id)] : NULL;
    return entry && entry->segment ? entry : NULL;
}

struct id_entry id_map_put(struct id_map *map, struct id_entry entry)
{
    struct id_entry *place = &map->entries[probe(map, entry.id)];
    struct id_entry before = *place;
    *place = entry;
    map->count += !before.segment;
    return before;
}

static size_t distance(const struct id_map *map, size_t from, size_t to)
{
    return to >= from ? to - from : to + map->capacity - from;
}

/* Later entries whose probes pass the gap are moved up into it. */
struct id_entry id_map_remove(struct id_map *map, int64_t id)
{
    const struct id_entry *found = id_map_find(map, id);
    if (!found) {
        return (struct id_entry){0};
    }
    struct id_entry removed = *found;
    size_t gap = (size_t)(found - map->entries);
    for (size_t place = after(map, gap); map->entries[place].segment; place = after(map, place)) {
        if (distance(map, home_of(map, map->entries[place].id), place) >= distance(map, gap, place)) {
            map->entries[gap] = map->entries[place];
            gap = place;
        }
    }
    map->entries[gap].segment = NULL;
    map->count--;
    return removed;
}
