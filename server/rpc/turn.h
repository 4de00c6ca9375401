/* When a request about collections may go ahead, so that a client's requests take effect in the order sent.
 *
 * A request that has to wait is left with its transport, and is delivered again later. Its session is paused
 * meanwhile. Only the loop calls these. */
#ifndef SERVER_RPC_TURN_H
#define SERVER_RPC_TURN_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <uv.h>

struct collection;
struct session;

/* What a method waits for. Each waits for those before it too. */
enum turn_wait {
    WAITS_FOR_NOTHING,
    WAITS_FOR_LOADING,
    WAITS_FOR_OWN_WRITES,
    WAITS_FOR_CREATIONS, /* anyone's */
};

/* A session's. It starts zeroed. */
struct turn {
    uint64_t writes_sent;
    size_t writes_pending;
    const struct collection *written; /* by those that are pending */
    bool awaits_writes;
    LIST_ENTRY(session) link;
};

/* The sessions that wait for the store. It starts zeroed. */
struct turns {
    LIST_HEAD(, session) waiting;
    uv_timer_t timer;
};

void turns_init(struct turns *turns, uv_loop_t *loop);

/* Has each of them look again. */
void turns_wake(struct turns *turns);

bool turn_has_come(const struct session *session, enum turn_wait wait);

/* For a turn that has not come. */
void turn_await(struct session *session, enum turn_wait wait);

/* Writes to one collection follow each other through its queue, and need not wait for each other. Returns
 * false, having paused the session, if it has writes pending to another. */
bool turn_allows_write(struct session *session, const struct collection *collection);

void turn_begin_write(struct session *session, const struct collection *collection);
void turn_end_write(struct session *session);

#endif
