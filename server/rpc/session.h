/* One client, as the methods see it: who it is, the memory that it has attached, and its calls.
 *
 * A session knows no socket. Whatever carries its messages hands them to methods_dispatch() one at a time,
 * while session_takes_requests(), and is reached only through a struct transport. Only the loop touches it.
 */
#ifndef SERVER_RPC_SESSION_H
#define SERVER_RPC_SESSION_H

#include "server/rpc/call.h"
#include "server/rpc/descriptors.h"
#include "server/rpc/region.h"
#include "server/rpc/service.h"

enum { SESSION_MAX_RUNNING = 1024 };

/* None of these calls back into the session's methods. */
struct transport {
    /* Sends the call's reply, and closes the call once its last byte has gone. */
    void (*send)(struct session *session, struct call *call);

    /* The current message has been dealt with; or it needs `bytes` of memory, and is to be delivered again
     * when there is room, or else refused. */
    void (*consume)(struct session *session);
    void (*starve)(struct session *session, size_t bytes);

    /* The session's state has changed, and should be looked at soon. */
    void (*wake)(struct session *session);
};

/* A whole message, which stays as it is until it is consumed or starved. */
struct delivery {
    struct message message;
    struct block **payloads; /* the blocks of its diverted payloads; a method may take them over */
    uint64_t received_ns;
    bool is_alone; /* no other message is waiting for the loop */
};

struct session {
    struct service *service;
    const struct transport *transport;
    const char *name; /* for the log */
    bool is_local;    /* a Unix socket */
    bool authenticated;
    bool only_reads; /* its last token was a reader's */
    bool receiving;  /* its transport holds part of a message */
    bool closed;
    bool broken; /* a reply could not be made, so the transport must close it */
    unsigned pauses;

    TAILQ_HEAD(, call) unanswered;
    size_t call_count;      /* those and the ones whose replies are being sent */
    size_t backlog_bytes;   /* the memory that they hold */
    size_t running;         /* calls whose work is under way, */
    uint64_t running_bytes; /* and the size of their data */
    struct call spare;      /* so that a reply needs no allocation; input waits while it is in use */

    struct turn turn;
    struct regions regions;
    struct descriptors descriptors;
};

/* `session` is zeroed already, and `name` lasts as long. */
void session_open(struct session *session, struct service *service, const struct transport *transport,
                  const char *name, bool is_local);

/* Drops its regions and its work that has not started. It may be freed once it is not paused and has no
 * calls.
 */
void session_close(struct session *session);

bool session_takes_requests(const struct session *session);

void session_set_receiving(struct session *session, bool receiving);

/* Whether all that the budget holds is the daemon's own, this session's or an idle one's. What finds no room
 * then never will, unless the session's other calls end. */
bool session_is_only_user(const struct session *session);

uint64_t session_max_message_bytes(const struct session *session);

/* While it is paused, a session takes no request and keeps its current message, so that its requests take
 * effect in order. */
void session_pause(struct session *session);
void session_resume(struct session *session);

/* Sends a failure that has no call. */
void session_fail(struct session *session, uint32_t id, const struct failure *failure);

/* Answers every unanswered call with `failure`, without waiting for its work to come back. */
void session_abandon(struct session *session, const struct failure *failure);

#endif
