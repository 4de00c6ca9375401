/* All the collections, by name. Only the loop calls these. */
#ifndef SERVER_STORE_STORE_H
#define SERVER_STORE_STORE_H

#include "server/store/load.h"
#include "server/store/room.h"

enum { STORE_MAX_COLLECTIONS = 1024 };

/* The making of one collection. */
struct creation {
    struct collection_settings settings;
    void (*done)(void *context, struct collection *collection, const struct failure *failure);
    void *context;

    /* Private. */
    struct collection *collection;
    struct failure failure;
};

/* Fill in the first part, and zero the rest. */
struct store {
    struct mailbox *mailbox;
    void (*on_idle)(void *context); /* after each load or creation */
    void *context;

    struct collection *collections[STORE_MAX_COLLECTIONS]; /* by name */
    size_t count;
    size_t unloaded_count; /* files that could not be loaded */
    struct storage storage;
    struct room room;
    struct disk_folder *folder; /* NULL without --data-dir */
    bool is_loading;            /* for the first time, or has failed to */
    bool is_busy;               /* with a load or a creation, of which there is one at a time */
    atomic_bool is_stopping;

    /* Private. */
    bool loads_again;
    struct loaded *unloaded;
    struct load load;
    struct creation creation;
    struct errand errand;
    uv_timer_t tending;
};

/* These two log why they fail. The folder comes first, since the engine is slow to start. Whether or not they
 * succeed, store_close() releases the store, once the mailbox has stopped and before the engine is destroyed.
 */
bool store_open_folder(struct store *store, const struct options *options);
bool store_start(struct store *store, uv_loop_t *loop, struct engine *engine, const struct options *options);
void store_close(struct store *store);

/* Loads the files that it does not have yet, such as a backup that has been restored. */
void store_load(struct store *store);

/* Ends loading and upkeep. Orders are still carried out. */
void store_stop(struct store *store);

/* NULL if there is none. */
struct collection *store_find(const struct store *store, const struct collection_name *name);

/* Fails with not_found. */
gputopk_status store_explain_absence(const struct store *store, const struct collection_name *name,
                                     struct failure *failure);

/* For a name that has a file which could not be loaded; otherwise NULL. */
const struct failure *store_find_unloaded(const struct store *store, const struct collection_name *name);

/* Whether there may be another collection beside so many. For any thread. */
gputopk_status store_check_count(size_t count, struct failure *failure);

/* For a store that is not busy, and a name that it lacks. `done` is called later, with the collection or with
 * NULL. */
void store_create(struct store *store, const struct creation *creation);

/* ---- For collections ---- */

void store_remove(struct store *store, struct collection *collection);

/* As collection_tend(), for all and in a while. */
void store_tend_later(struct store *store);

#endif
