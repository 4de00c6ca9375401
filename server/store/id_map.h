/* From an id to the row that has it: a hash table with linear probing. It starts zeroed. */
#ifndef SERVER_STORE_ID_MAP_H
#define SERVER_STORE_ID_MAP_H

#include "server/store/storage.h"

struct id_entry {
    int64_t id;
    struct segment *segment; /* NULL in a free entry */
    int64_t row;
};

struct id_map {
    struct id_entry *entries;
    size_t capacity;
    size_t count;
    uint64_t seed; /* so that no client can choose ids that collide */
};

static inline size_t id_map_size(const struct id_map *map)
{
    return map->capacity * sizeof *map->entries;
}

/* The memory for so many entries, at the least. */
static inline size_t id_map_size_for(size_t count)
{
    return (count + (count + 2) / 3) * sizeof(struct id_entry);
}

/* Makes room for `count` entries in all. If it must grow for that, it makes room for `spare` more. */
gputopk_status id_map_reserve(struct id_map *map, struct storage *storage, size_t count, size_t spare,
                              enum budget_claim claim, struct failure *failure);

/* Whether most of its memory could be given back, and doing that. */
bool id_map_is_sparse(const struct id_map *map);
gputopk_status id_map_shrink(struct id_map *map, struct storage *storage, struct failure *failure);

void id_map_clear(struct id_map *map, struct storage *storage);

/* NULL if there is none. */
const struct id_entry *id_map_find(const struct id_map *map, int64_t id);

/* Both return the entry that the id had, which may be a free one. The first needs room. */
struct id_entry id_map_put(struct id_map *map, struct id_entry entry);
struct id_entry id_map_remove(struct id_map *map, int64_t id);

#endif
