/* A collection as the loop sees it: its latest snapshot, and a queue of orders for its writer.
 *
 * The writer is one errand at a time, which has the table and the file to itself. It takes all the orders
 * that have gathered, or else a step of upkeep. Searches never wait for it. Only the loop calls these, but
 * for the first two. */
#ifndef SERVER_STORE_COLLECTION_H
#define SERVER_STORE_COLLECTION_H

#include "server/base/mailbox.h"
#include "server/store/order.h"
#include "server/store/upkeep.h"

struct store;

struct collection {
    struct collection_settings settings;
    struct snapshot *snapshot;

    /* Private. */
    struct store *store;
    size_t references;
    struct order_list waiting;
    bool is_busy;
    bool is_dropped;
    bool did_chore; /* last of all */
    size_t wanted_room;
    struct errand errand;

    /* The writer's, while it is busy. */
    struct order_list batch;
    struct chore chore;
    struct snapshot *fresh;
    struct table table;
    struct upkeep upkeep;
    struct disk_file *file; /* NULL without --data-dir */
};

/* An empty one, with no snapshot and no file yet, of which the caller has the one reference; or NULL. */
struct collection *collection_create(struct store *store, const struct collection_settings *settings);

/* Slow, unless the collection has been dropped. For the last reference. */
void collection_destroy(struct collection *collection);

static inline struct collection *collection_hold(struct collection *collection)
{
    collection->references++;
    return collection;
}

/* Gives up the reference in `*collection`, unless it is NULL, and sets it to NULL. */
void collection_release(struct collection **collection);

/* Orders take effect in turn. `done` is called once the outcome is on the disk and in the snapshot, and is
 * not called from here unless the collection has been dropped. */
void collection_submit(struct collection *collection, struct order *order);

/* Has it do any upkeep that is due, and any that gives the host's budget `wanted_room`, which may be 0. */
void collection_tend(struct collection *collection, size_t wanted_room);

/* Whether it is compacting for such room, or has yet to look whether it can. */
bool collection_is_making_room(const struct collection *collection);

/* What compacting it could give back to the host's budget. */
size_t collection_dead_bytes(const struct collection *collection);

#endif
