#include "server/store/collection.h"

#include "server/base/container.h"
#include "server/base/sizes.h"
#include "server/store/store.h"

#include <stdlib.h>

/* A batch takes no more orders once it has so many bytes of rows, since the first waits for the last. */
#define BATCH_SIZE (64 * MIB)

struct collection *collection_create(struct store *store, const struct collection_settings *settings)
{
    struct collection *collection = calloc(1, sizeof *collection);
    if (!collection) {
        return NULL;
    }
    collection->settings = *settings;
    collection->store = store;
    collection->references = 1;
    TAILQ_INIT(&collection->waiting);
    TAILQ_INIT(&collection->batch);
    if (!table_open(&collection->table, &store->storage, &collection->settings)) {
        collection_destroy(collection);
        return NULL;
    }
    return collection;
}

void collection_destroy(struct collection *collection)
{
    snapshot_drop(&collection->snapshot);
    table_close(&collection->table);
    disk_file_close(collection->file);
    free(collection);
}

void collection_release(struct collection **collection)
{
    if (*collection && --(*collection)->references == 0) {
        collection_destroy(*collection);
    }
    *collection = NULL;
}

size_t collection_dead_bytes(const struct collection *collection)
{
    const struct snapshot *snapshot = collection->snapshot;
    return (size_t)(snapshot->rows - snapshot->count) * segment_row_size(&collection->settings);
}

bool collection_is_making_room(const struct collection *collection)
{
    return collection->is_busy &&
           (collection->wanted_room || (collection->did_chore && collection->upkeep.wanted_room));
}

/* ---- The writer ---- */

static void drop(struct collection *collection, struct order *order)
{
    order->is_done = true;
    if (!collection->file || disk_file_drop(collection->file, &order->failure) == GPUTOPK_OK) {
        collection->file = NULL;
        table_close(&collection->table);
    }
}

static void work(struct errand *errand)
{
    struct collection *collection = CONTAINER_OF(errand, struct collection, errand);
    struct order *first = TAILQ_FIRST(&collection->batch);
    if (!first) {
        collection->fresh = upkeep_do(&collection->upkeep, &collection->table, collection->chore);
    } else if (first->kind == ORDER_DROP) {
        drop(collection, first);
    } else {
        collection->fresh = orders_carry_out(&collection->batch, &collection->table, collection->file);
    }
}

/* ---- The loop ---- */

static void advance(struct collection *collection);

static void refuse_dropped(const struct collection *collection, struct order *order)
{
    store_explain_absence(collection->store, &collection->settings.name, &order->failure);
    order->done(order);
}

/* The writes that were left undone go back to the head of the queue, to be tried again after all
 * collections' upkeep. */
static void await_room(struct collection *collection)
{
    struct order *first = TAILQ_FIRST(&collection->batch);
    first->waits++;
    TAILQ_CONCAT(&collection->batch, &collection->waiting, link);
    TAILQ_CONCAT(&collection->waiting, &collection->batch, link);
    store_make_room(collection->store, table_room_for(&collection->table, first->ids.count));
}

static void on_worked(struct errand *errand)
{
    struct collection *collection = CONTAINER_OF(errand, struct collection, errand);
    if (collection->fresh) {
        snapshot_drop(&collection->snapshot);
        collection->snapshot = collection->fresh;
        collection->fresh = NULL;
    }
    for (struct order *order = TAILQ_FIRST(&collection->batch), *next = NULL; order; order = next) {
        next = TAILQ_NEXT(order, link);
        if (order->kind == ORDER_DROP && order->failure.status == GPUTOPK_OK) {
            collection->is_dropped = true;
            store_remove(collection->store, collection);
        }
        if (order->is_done) {
            TAILQ_REMOVE(&collection->batch, order, link);
            order->done(order);
        }
    }
    if (!TAILQ_EMPTY(&collection->batch)) {
        await_room(collection);
    }
    for (struct order *order; collection->is_dropped && (order = TAILQ_FIRST(&collection->waiting));) {
        TAILQ_REMOVE(&collection->waiting, order, link);
        refuse_dropped(collection, order);
    }
    bool made_room = collection_is_making_room(collection);
    collection->is_busy = false;
    advance(collection);
    if (made_room && !store_is_making_room(collection->store)) {
        store_tend(collection->store, 0); /* for the writes that have waited */
    }
    collection_release(&collection);
}

/* A drop makes a batch by itself. */
static void take_batch(struct collection *collection)
{
    size_t row_size = segment_row_size(&collection->settings), size = 0;
    for (struct order *order; size < BATCH_SIZE && (order = TAILQ_FIRST(&collection->waiting));) {
        if (order->kind == ORDER_DROP && !TAILQ_EMPTY(&collection->batch)) {
            return;
        }
        TAILQ_REMOVE(&collection->waiting, order, link);
        TAILQ_INSERT_TAIL(&collection->batch, order, link);
        size += order->kind == ORDER_DROP ? BATCH_SIZE : order->ids.count * row_size;
    }
}

static struct chore plan(struct collection *collection)
{
    if (collection->store->is_stopping) {
        return (struct chore){.kind = CHORE_NONE};
    }
    if (collection->wanted_room) {
        upkeep_want_room(&collection->upkeep, collection->wanted_room);
        collection->wanted_room = 0;
    }
    return upkeep_plan(&collection->upkeep, &collection->table);
}

static void advance(struct collection *collection)
{
    if (collection->is_busy || collection->is_dropped) {
        return;
    }
    collection->chore = plan(collection);
    enum chore_kind kind = collection->chore.kind;
    const struct order *first = TAILQ_FIRST(&collection->waiting);
    bool goes_first = collection->chore.is_urgent || !collection->did_chore;
    collection->did_chore = kind > CHORE_LATER && (!first || (goes_first && first->kind != ORDER_DROP));
    if (kind == CHORE_LATER) {
        store_tend_later(collection->store);
    }
    if (!collection->did_chore) {
        if (!first || (first->waits && store_is_making_room(collection->store))) {
            return;
        }
        take_batch(collection);
    }
    collection->is_busy = true;
    mailbox_run(collection->store->mailbox, &collection_hold(collection)->errand, ERRAND_STORE, work,
                on_worked);
}

void collection_submit(struct collection *collection, struct order *order)
{
    if (collection->is_dropped) {
        refuse_dropped(collection, order);
        return;
    }
    TAILQ_INSERT_TAIL(&collection->waiting, order, link);
    advance(collection);
}

void collection_tend(struct collection *collection, size_t wanted_room)
{
    collection->wanted_room = size_max(collection->wanted_room, wanted_room);
    advance(collection);
}
