/* A request, from the moment it is understood until the last byte of its reply has gone.
 *
 * A call keeps its connection from being freed, and counts towards that connection's backlog. Whoever opens
 * one must end it with call_send(), call_fail() or call_close(). Only the loop calls these. */
#ifndef SERVER_RPC_CALL_H
#define SERVER_RPC_CALL_H

#include "server/memory/block.h"
#include "server/net/outbox.h"

struct connection;

struct call {
    struct letter letter; /* its link is among the unanswered, and then in the outbox */
    struct connection *connection;
    uint32_t id;
    struct block *result;     /* what the reply points into, if anything; freed with the call */
    struct engine_task *task; /* while the engine has it */

    /* Private. */
    size_t size;
    size_t weight;
    bool accepted;  /* it came before the drain, which therefore waits for it */
    bool abandoned; /* it has been answered in its absence */
};

/* Opens a call at the start of `size` bytes, the rest of which are not initialised; or returns NULL. */
struct call *call_allocate(struct connection *connection, uint32_t id, size_t size);

/* Opens a plain call for the message that is being dispatched. It cannot fail, thanks to the spare. */
struct call *call_open(struct connection *connection, uint32_t id);

static inline bool call_is_open(const struct call *call)
{
    return call->connection != NULL;
}

/* Says how much memory the call holds besides itself. */
void call_weigh(struct call *call, size_t bytes);

/* Whether anyone is still there to read its reply. */
bool call_is_wanted(const struct call *call);

/* Queues `letter.reply`, or a failure. The call is closed when that has been sent, or at once if unwanted. */
void call_send(struct call *call);
void call_fail(struct call *call, const struct failure *failure);
void call_close(struct call *call);

/* Sends a failure that has no call. If even that is impossible, the connection is dropped. */
void calls_send_failure(struct connection *connection, uint32_t id, const struct failure *failure);

/* Drops the connection's work that has not started. */
void calls_cancel(struct connection *connection);

/* Answers every unanswered call with `failure`, without waiting for its work to come back. */
void calls_abandon(struct connection *connection, const struct failure *failure);

#endif
