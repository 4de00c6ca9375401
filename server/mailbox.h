/* How work leaves the loop and comes back to it.
 *
 * An errand is embedded in whatever it works on. Other threads post finished errands without a lock, and the
 * loop wakes once for all that have gathered. Functions belong to the loop unless they say otherwise. */
#ifndef SERVER_MAILBOX_H
#define SERVER_MAILBOX_H

#include "server/engine/engine.h"

#include <uv.h>

struct errand;
typedef void errand_step(struct errand *errand);

struct errand {
    struct errand *next;
    struct mailbox *mailbox;
    struct engine_chore chore;
    errand_step *work;
    errand_step *finish;
    bool expected;
    bool is_long;
};

struct mailbox {
    struct engine *engine; /* runs the errands; set it before the first mailbox_run() */
    size_t outstanding;    /* errands that have yet to finish */
    bool may_watch;        /* there are cores enough to spend one on mailbox_watch() */
    uint64_t watch_asked_ns;
    uint64_t watch_until_ns;
    size_t long_count;                           /* of the outstanding, those from mailbox_run_long() */
    struct errand *first_waiting, *last_waiting; /* of those, the ones that have no thread yet */
    uv_idle_t watch;

    /* What posters touch. A handle on either side keeps it off the cache lines that the loop writes for each
     * request. */
    _Atomic(struct errand *) posted; /* newest first */
    atomic_bool watching;
    uv_async_t wake;
};

/* Returns a libuv status. Close its handles only after the threads that post have been joined. */
int mailbox_init(struct mailbox *mailbox, uv_loop_t *loop);

/* Calls `work` on one of the engine's threads, and then `finish` on the loop, which may free the errand. */
void mailbox_run(struct mailbox *mailbox, struct errand *errand, errand_step *work, errand_step *finish);

/* The same for work that may take seconds. It waits its turn if it would take the last thread, which is left
 * to brief errands. */
void mailbox_run_long(struct mailbox *mailbox, struct errand *errand, errand_step *work, errand_step *finish);

/* For work that someone else runs: `finish` is called on the loop after mailbox_post(), from any thread. */
void mailbox_expect(struct mailbox *mailbox, struct errand *errand, errand_step *finish);
void mailbox_post(struct errand *errand);

/* From any thread: has the loop call `finish`, which it was not expecting. */
void mailbox_interrupt(struct mailbox *mailbox, struct errand *errand, errand_step *finish);

/* A sleeping loop takes from ten to over a hundred microseconds to wake. This has it poll the mailbox and the
 * sockets instead, for up to `ns`, and for no more than MAILBOX_BRIEF_WATCH_NS once nothing is outstanding.
 */
enum { MAILBOX_BRIEF_WATCH_NS = 50000 };
void mailbox_watch(struct mailbox *mailbox, uint64_t ns);

/* Finishes an expected errand at once, in place of posting it. */
void mailbox_finish(struct errand *errand);

#endif
