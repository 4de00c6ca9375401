/* How work leaves the loop and comes back to it.
 *
 * An errand is work that would stall the loop, and is embedded in whatever it works on. It runs on one of the
 * mailbox's threads, in no fixed order with others, or in the engine. Finished errands are posted without a
 * lock, and the loop wakes once for all that have gathered. Functions belong to the loop unless they say
 * otherwise. */
#ifndef SERVER_BASE_MAILBOX_H
#define SERVER_BASE_MAILBOX_H

#include "server/base/link_stack.h"

#include <uv.h>

/* Each kind has threads of its own, and never waits for another. All but the first may take seconds. */
enum errand_kind { ERRAND_BRIEF, ERRAND_LONG_LIST, ERRAND_LARGE_REGION, ERRAND_STORE, ERRAND_KINDS };

enum { MAILBOX_THREADS = 3 }; /* for each kind */

struct errand;
typedef void errand_step(struct errand *errand);

struct errand {
    struct queue_link link; /* in a thread pool's queue, and then among the posted */
    struct mailbox *mailbox;
    errand_step *work;
    errand_step *finish;
    bool expected;
    bool expired; /* for `finish`: its deadline passed in the queue, and `work` was not called */
};

struct mailbox {
    size_t outstanding; /* errands that have yet to finish */
    bool may_watch;     /* there are cores enough to spend one on mailbox_watch() */
    uint64_t watch_asked_ns;
    uint64_t watch_until_ns;
    uv_timer_t sweep; /* runs while errands with a deadline may be queued */
    uv_idle_t watch;

    /* Other threads write these. They lie between two large handles, and so share no cache line with the
     * fields above, which the loop writes for each request. */
    struct link_stack posted;
    atomic_bool watching;
    uv_async_t wake;

    struct thread_pool threads[ERRAND_KINDS];
};

/* Starts a zeroed mailbox, and returns a libuv status. Whether or not that succeeds, mailbox_stop() joins its
 * threads. Close its handles only after that, and after the engine's threads have been joined. */
int mailbox_start(struct mailbox *mailbox, uv_loop_t *loop);
void mailbox_stop(struct mailbox *mailbox);

/* Calls `work` on another thread, and then `finish` on the loop, which may free the errand. */
void mailbox_run(struct mailbox *mailbox, struct errand *errand, enum errand_kind kind, errand_step *work,
                 errand_step *finish);

/* The same, but `work` must start by `deadline_ns`, unless that is 0. */
void mailbox_run_by(struct mailbox *mailbox, struct errand *errand, enum errand_kind kind,
                    uint64_t deadline_ns, errand_step *work, errand_step *finish);

/* For work that someone else runs: `finish` is called on the loop after mailbox_post(), from any thread. */
void mailbox_expect(struct mailbox *mailbox, struct errand *errand, errand_step *finish);
void mailbox_post(struct errand *errand);

/* Finishes an expected errand at once, in place of posting it. */
void mailbox_finish(struct errand *errand);

/* From any thread: has the loop call `finish`, which it was not expecting. */
void mailbox_interrupt(struct mailbox *mailbox, struct errand *errand, errand_step *finish);

/* A sleeping loop takes from ten to over a hundred microseconds to wake. This has it poll the mailbox and the
 * sockets instead, for up to `ns`, and for no more than MAILBOX_BRIEF_WATCH_NS once nothing is outstanding.
 */
enum {
    MAILBOX_BRIEF_WATCH_NS = 50000,
    MAILBOX_GPU_WATCH_NS = 2000000, /* after a longer run on a GPU, the cost of waking hardly shows */
};
void mailbox_watch(struct mailbox *mailbox, uint64_t ns);

#endif
