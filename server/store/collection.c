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

static void refuse_dropped(const struct collection *collection, struct order *order)
{
    store_explain_absence(collection->store, &collection->settings.name, &order->failure);
    order->done(order);
}

/* Writes that were left undone go back to the head of the queue. */
static enum errand_outcome put_back(struct collection *collection)
{
    if (TAILQ_EMPTY(&collection->batch)) {
        return WENT_WELL;
    }
    TAILQ_CONCAT(&collection->batch, &collection->waiting, link);
    TAILQ_CONCAT(&collection->waiting, &collection->batch, link);
    return LACKED_ROOM;
}

static void on_worked(struct errand *errand)
{
    struct collection *collection = CONTAINER_OF(errand, struct collection, errand);
    bool step_failed = collection->is_making_room && !collection->fresh;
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
    enum errand_outcome outcome = step_failed ? STEP_FAILED : put_back(collection);
    for (struct order *order; collection->is_dropped && (order = TAILQ_FIRST(&collection->waiting));) {
        TAILQ_REMOVE(&collection->waiting, order, link);
        refuse_dropped(collection, order);
    }
    collection->is_busy = collection->is_making_room = false;
    room_after_errand(&collection->store->room, collection, outcome);
    collection_tend(collection);
    collection_release(&collection);
}

static void start_errand(struct collection *collection)
{
    collection->is_busy = true;
    mailbox_run(collection->store->mailbox, &collection_hold(collection)->errand, ERRAND_STORE, work,
                on_worked);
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

void collection_take_turn(struct collection *collection)
{
    if (collection->is_busy || collection->is_dropped || collection->lacks_room) {
        return;
    }
    collection->chore = collection->store->is_stopping ? (struct chore){.kind = CHORE_NONE}
                                                       : upkeep_plan(&collection->upkeep, &collection->table);
    enum chore_kind kind = collection->chore.kind;
    const struct order *first = TAILQ_FIRST(&collection->waiting);
    bool goes_first = collection->chore.is_urgent || !collection->did_chore;
    collection->did_chore = kind > CHORE_LATER && (!first || (goes_first && first->kind != ORDER_DROP));
    if (kind == CHORE_LATER) {
        store_tend_later(collection->store);
    }
    if (!collection->did_chore) {
        if (!first) {
            return;
        }
        take_batch(collection);
    }
    start_errand(collection);
}

void collection_tend(struct collection *collection)
{
    if (!room_is_wanted(&collection->store->room)) {
        collection_take_turn(collection);
    }
}

void collection_submit(struct collection *collection, struct order *order)
{
    if (collection->is_dropped) {
        refuse_dropped(collection, order);
        return;
    }
    TAILQ_INSERT_TAIL(&collection->waiting, order, link);
    collection_tend(collection);
}

size_t collection_room_needed(const struct collection *collection)
{
    return table_room_for(&collection->table, TAILQ_FIRST(&collection->waiting)->ids.count);
}

void collection_make_room(struct collection *collection, struct chore chore)
{
    collection->chore = chore;
    collection->is_making_room = true;
    start_errand(collection);
}

void collection_try_again(struct collection *collection)
{
    TAILQ_FIRST(&collection->waiting)->is_last_try = true;
    take_batch(collection);
    start_errand(collection);
}
