/* A request, from the moment it is understood until the last byte of its reply has gone.
 *
 * A call keeps its session from being freed, and counts towards that session's backlog. Whoever opens one
 * must end it with call_send(), call_fail() or call_close(). Only the loop calls these. */
#ifndef SERVER_RPC_CALL_H
#define SERVER_RPC_CALL_H

#include "proto/reply.h"
#include "server/memory/block.h"

struct call {
    TAILQ_ENTRY(call) link; /* among the session's unanswered calls; once sent, the transport's to use */
    struct session *session;
    struct block *result;     /* what the reply points into, if anything; freed with the call */
    struct engine_task *task; /* while the engine has it */
    struct reply reply;
    uint32_t id;
    bool is_write; /* the store has it, and may carry it out whatever happens to the call */

    /* Private. */
    bool accepted; /* it came before the drain, which therefore waits for it */
    bool answered; /* its reply is queued, or a failure was sent in its place */
    size_t size;
    size_t held;
};

/* Opens a call at the start of `size` bytes, the rest of which are not initialised; or returns NULL. */
struct call *call_allocate(struct session *session, uint32_t id, size_t size);

/* Opens a plain call. Thanks to the spare, that cannot fail for a message that is being dispatched. */
struct call *call_open(struct session *session, uint32_t id);

static inline bool call_is_open(const struct call *call)
{
    return call->session != NULL;
}

/* Says how much memory the call holds besides itself. */
void call_set_held(struct call *call, size_t bytes);

/* Whether anyone still waits for its reply. */
bool call_is_wanted(const struct call *call);

/* For a call whose work has not come back, and whose client is being sent a failure instead. Its owner still
 * ends it, but its reply is then dropped. */
void call_mark_answered(struct call *call);

/* Queues `reply`, or a failure. The call is closed when that has been sent, or at once if unwanted. */
void call_send(struct call *call);
void call_fail(struct call *call, const struct failure *failure);
void call_close(struct call *call);

#endif
