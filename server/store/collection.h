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
    bool did_chore;      /* last of all */
    bool is_making_room; /* by the errand that it is busy with */
    bool lacks_room;     /* and so is in the room's queue */
    TAILQ_ENTRY(collection) room_link;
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

/* Has it do any upkeep that is due. */
void collection_tend(struct collection *collection);

/* ---- For room.c, to which the writers are left while room is wanted ---- */

/* Starts the errand that is due, if any, unless it lacks room. */
void collection_take_turn(struct collection *collection);

/* For one that is not busy. */
void collection_make_room(struct collection *collection, struct chore chore);

/* For one that lacks room and is not busy. */
size_t collection_room_needed(const struct collection *collection);
void collection_try_again(struct collection *collection); /* and refuse the upsert if it still does not fit */

#endif
