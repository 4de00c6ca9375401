#include "server/store/room.h"

#include "server/base/container.h"
#include "server/store/store.h"

/* Searches keep the segments of their versions, and are given a second to end. */
enum { PAUSE_MS = 5, MOST_PAUSES = 200 };

/* The collections, at a moment when no writer is busy. */
struct survey {
    size_t bytes;        /* that their tables take of the budget */
    size_t wasted_bytes; /* among those */
    struct collection *most_wasteful;
    struct waste waste;
};

static struct survey take_survey(const struct store *store)
{
    struct survey survey = {0};
    for (size_t i = 0; i < store->count; i++) {
        struct collection *collection = store->collections[i];
        const struct table *table = &collection->table;
        struct waste waste = upkeep_find_waste(table);
        survey.bytes += table_host_bytes(table);
        survey.wasted_bytes += (size_t)waste.rows * segment_row_size(table->settings);
        if (waste.share > survey.waste.share) {
            survey.most_wasteful = collection;
            survey.waste = waste;
        }
    }
    return survey;
}

static bool is_still(const struct store *store)
{
    for (size_t i = 0; i < store->count; i++) {
        if (store->collections[i]->is_busy) {
            return false;
        }
    }
    return !uv_is_active((const uv_handle_t *)&store->room.pause);
}

static void on_paused(uv_timer_t *timer);

/* Is false if there is nothing to gain by waiting. */
static bool start_step(struct store *store, size_t needed)
{
    struct room *room = &store->room;
    const struct budget *host = &store->storage.host;
    if (needed <= budget_room(host) || store->is_stopping) {
        return false;
    }
    /* The reserve is counted in, since `needed` errs on the high side and `wasted_bytes` on the low. */
    struct survey survey = take_survey(store);
    if (needed + survey.bytes - survey.wasted_bytes > host->size) {
        return false;
    }
    if (survey.most_wasteful && !room->is_stuck) {
        collection_compact(survey.most_wasteful, survey.waste.worst);
        return true;
    }
    if (budget_used(host) > survey.bytes && room->pauses < MOST_PAUSES) {
        room->pauses++;
        uv_timer_start(&room->pause, on_paused, PAUSE_MS, 0);
        return true;
    }
    return false;
}

static void advance(struct store *store)
{
    struct room *room = &store->room;
    struct collection *first = TAILQ_FIRST(&room->queue);
    if (first && is_still(store) && !start_step(store, collection_room_needed(first))) {
        room->is_trying = true;
        room->is_stuck = false;
        collection_try_again(first);
    }
}

static void on_paused(uv_timer_t *timer)
{
    struct store *store = CONTAINER_OF(timer, struct store, room.pause);
    store->room.is_stuck = false;
    advance(store);
}

void room_init(struct room *room, uv_loop_t *loop)
{
    TAILQ_INIT(&room->queue);
    uv_timer_init(loop, &room->pause);
}

/* After each last try the other collections have an errand each, or a long queue would starve them. */
void room_after_errand(struct room *room, struct collection *collection, enum errand_outcome outcome)
{
    struct store *store = collection->store;
    bool has_tried = room->is_trying;
    if (has_tried) {
        TAILQ_REMOVE(&room->queue, collection, room_link);
        collection->lacks_room = room->is_trying = false;
    }
    room->is_stuck |= outcome == STEP_FAILED;
    if (outcome == LACKED_ROOM) {
        TAILQ_INSERT_TAIL(&room->queue, collection, room_link);
        collection->lacks_room = true;
    }
    if (!room_is_wanted(room)) {
        room->pauses = 0;
    }
    for (size_t i = 0; has_tried && i < store->count; i++) {
        collection_take_turn(store->collections[i]);
    }
    advance(store);
}
