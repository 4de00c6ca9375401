#include "server/store/room.h"

#include "server/base/container.h"
#include "server/store/store.h"

/* Searches keep the segments of their versions, and are given a second to end. Upserts that wait in vain
 * share that second. */
enum { PAUSE_MS = 5, MOST_PAUSES = 200 };

/* The collections, at a moment when no writer is busy. */
struct survey {
    size_t bytes;        /* that their tables take of the budget */
    size_t wasted_bytes; /* among those */

    /* The best step, if any: whose it is, and the share of what it rebuilds that it wins back. */
    struct collection *collection;
    struct chore chore;
    double share;
};

static void consider(struct survey *survey, struct collection *collection, struct chore chore, double share)
{
    if (share > survey->share) {
        survey->collection = collection;
        survey->chore = chore;
        survey->share = share;
    }
}

static struct survey take_survey(const struct store *store)
{
    struct survey survey = {0};
    for (size_t i = 0; i < store->count; i++) {
        struct collection *collection = store->collections[i];
        const struct table *table = &collection->table;
        survey.bytes += table_host_bytes(table);
        if (id_map_is_sparse(&table->ids)) {
            survey.wasted_bytes += id_map_size(&table->ids) - id_map_size_for(table->ids.count);
            consider(&survey, collection, (struct chore){.kind = CHORE_SHRINK_MAP}, 1);
        }
        struct waste waste = upkeep_find_waste(table);
        survey.wasted_bytes += (size_t)waste.rows * segment_row_size(table->settings);
        consider(&survey, collection, (struct chore){.kind = CHORE_COMPACT, .segment = waste.worst},
                 waste.share);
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
    struct survey survey = take_survey(store);
    size_t used = budget_used(host);
    bool is_held = used > survey.bytes;
    bool fits = needed <= budget_room(host);
    if (fits || !is_held) {
        room->pauses = 0;
    }
    /* The reserve is counted in, since `needed` errs on the high side and `wasted_bytes` on the low. */
    if (fits || store->is_stopping || needed + survey.bytes - survey.wasted_bytes > host->size) {
        return false;
    }
    if (survey.collection && (!room->is_stuck || used < room->used_at_step)) {
        room->is_stuck = false;
        room->used_at_step = used;
        collection_make_room(survey.collection, survey.chore);
        return true;
    }
    if (is_held && room->pauses < MOST_PAUSES) {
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
    advance(CONTAINER_OF(timer, struct store, room.pause));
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
    bool has_tried = room->is_trying; /* and then no other writer was busy */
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
