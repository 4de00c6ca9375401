/* Running a large task in pieces, on the CPU and on a GPU alike.
 *
 * The thread that takes the task from its queue cuts one piece off it, puts the task back for the next
 * thread, and runs the piece. A piece is some whole rows, which write their own part of the result, or a
 * segment of a long row, which goes to a merge. When no more can be cut for now, the task stays out of the
 * queue until the pieces that are running have ended. Whoever ends the last piece ends the task. */
#ifndef SERVER_ENGINE_WORK_H
#define SERVER_ENGINE_WORK_H

#include "server/engine/crew.h"
#include "server/engine/hub.h"
#include "server/engine/slice.h"

/* How one thread runs pieces. Every thread of a crew must judge `fits` alike. */
struct runner {
    struct hub *hub;
    struct crew *crew;
    size_t piece_size; /* the bytes of host memory to aim for */
    int64_t elements_per_winner;

    /* Optional. Whether it could run such a slice at all, and the host memory that it would allocate. */
    bool (*fits)(void *context, const struct slice *slice);
    size_t (*working_size)(void *context, const struct slice *slice);

    gputopk_status (*run)(void *context, struct slice *slice, char *message);
    /* Copies plain memory into an output of the task. */
    gputopk_status (*store)(void *context, const struct engine_memory *place, void *to, const void *from,
                            size_t size, char *message);
    void *context;
};

/* Runs the next piece of a task that was taken from the runner's crew. */
void work_serve(const struct runner *runner, struct engine_task *task);

/* Puts back in their queues the tasks that wait for working memory, to try again. Call it every so often. */
void work_unpark_all(struct hub *hub);

/* Gives up a task that was taken from its queue because a GPU is lost. */
void work_abandon(struct work *work);

#endif
