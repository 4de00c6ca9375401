#include "server/rpc/session.h"

enum { STRANGER_BACKLOG_BYTES = 8 << 10 };

/* Data in shared memory costs no budget, but a queue of it would still keep others waiting. */
#define MAX_RUNNING_BYTES (UINT64_C(16) << 30)

void session_open(struct session *session, struct service *service, const struct transport *transport,
                  const char *name, bool is_local)
{
    session->service = service;
    session->transport = transport;
    session->name = name;
    session->is_local = is_local;
    session->authenticated = is_local || !options_have_tokens(service->options);
    TAILQ_INIT(&session->unanswered);
    service->session_count++;
}

static void cancel_tasks(struct session *session)
{
    struct call *call = NULL;
    TAILQ_FOREACH (call, &session->unanswered, link) {
        if (call->task) {
            engine_cancel(call->task);
        }
    }
}

void session_close(struct session *session)
{
    session_set_receiving(session, false);
    session->closed = true;
    session->service->session_count--;
    cancel_tasks(session);
    regions_clear(&session->regions);
    descriptors_discard(session, session->descriptors.fds, session->descriptors.count);
}

/* When memory is tight, clients that do not read must not be left to take the rest of it. */
static size_t backlog_limit(const struct session *session)
{
    const struct service *service = session->service;
    if (!session->authenticated) {
        return STRANGER_BACKLOG_BYTES;
    }
    bool tight = budget_room(service->budget) < service->budget->size / 8;
    return service->options->max_backlog_bytes / (tight ? 16 : 1);
}

bool session_takes_requests(const struct session *session)
{
    return session->pauses == 0 && !call_is_open(&session->spare) && session->running < SESSION_MAX_RUNNING &&
           session->running_bytes < MAX_RUNNING_BYTES && session->backlog_bytes < backlog_limit(session);
}

void session_set_receiving(struct session *session, bool receiving)
{
    session->service->receiving += (size_t)receiving - session->receiving;
    session->receiving = receiving;
}

bool session_is_only_user(const struct session *session)
{
    const struct service *service = session->service;
    return service->receiving == session->receiving && service->accepted == session->call_count &&
           service->region_count == session->regions.count;
}

uint64_t session_max_message_bytes(const struct session *session)
{
    return session->authenticated ? session->service->options->max_request_bytes
                                  : PROTO_MAX_BYTES_BEFORE_AUTH;
}

void session_pause(struct session *session)
{
    session->pauses++;
}

void session_resume(struct session *session)
{
    session->pauses--;
    session->transport->wake(session);
}

void session_fail(struct session *session, uint32_t id, const struct failure *failure)
{
    struct call *call = call_open(session, id);
    if (call) {
        call_fail(call, failure);
    } else {
        session->broken = true;
        session->transport->wake(session);
    }
}

void session_abandon(struct session *session, const struct failure *failure)
{
    struct failure unknown; /* any other code tells a client that it may repeat the write */
    failure_set(&unknown, GPUTOPK_INTERNAL, "the write may or may not have been applied: %.300s",
                failure->text);
    cancel_tasks(session);
    for (struct call *call; (call = TAILQ_FIRST(&session->unanswered));) {
        call_mark_answered(call);
        session_fail(session, call->id, call->is_write ? &unknown : failure);
    }
}
