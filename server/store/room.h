/* Makes room in the host's budget for upserts that did not fit, for one at a time and in the order of their
 * coming. All the writers stand still meanwhile, but for the steps of upkeep that are ordered from here. So
 * nobody takes the room that was made.
 *
 * Only the loop calls these. */
#ifndef SERVER_STORE_ROOM_H
#define SERVER_STORE_ROOM_H

#include "server/store/collection.h"

struct room {
    TAILQ_HEAD(, collection) queue; /* those whose next order is such an upsert */
    bool is_trying;                 /* the first of them is having its last try */
    bool is_stuck;                  /* the last step failed, so the next waits for memory to come back */
    size_t used_at_step;            /* of the budget, when that began */
    unsigned pauses;                /* since waiting last bore fruit, or the queue was empty */
    uv_timer_t pause;
};

void room_init(struct room *room, uv_loop_t *loop);

/* While it is, writers start nothing by themselves. */
static inline bool room_is_wanted(const struct room *room)
{
    return !TAILQ_EMPTY(&room->queue);
}

/* An upsert may have been left undone, or a step that was ordered from here may have failed. */
enum errand_outcome { WENT_WELL, LACKED_ROOM, STEP_FAILED };

/* For a collection whose writer has just ended an errand. */
void room_after_errand(struct room *room, struct collection *collection, enum errand_outcome outcome);

#endif
