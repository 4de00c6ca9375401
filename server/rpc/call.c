#include "server/rpc/call.h"

#include "server/base/log.h"
#include "server/rpc/session.h"

static struct call *call_start(struct call *call, struct session *session, uint32_t id, size_t size)
{
    call->session = session;
    call->id = id;
    call->result = NULL;
    call->task = NULL;
    call->is_write = false;
    call->size = size;
    call->held = 0;
    call->answered = false;
    call->accepted = session->service->phase < PHASE_DRAINING;
    session->service->accepted += call->accepted;
    TAILQ_INSERT_TAIL(&session->unanswered, call, link);
    session->call_count++;
    call_set_held(call, 0);
    return call;
}

struct call *call_allocate(struct session *session, uint32_t id, size_t size)
{
    struct call *call = budget_allocate(session->service->budget, size);
    return call ? call_start(call, session, id, size) : NULL;
}

struct call *call_open(struct session *session, uint32_t id)
{
    struct call *call = call_allocate(session, id, sizeof *call);
    if (call || call_is_open(&session->spare)) {
        return call;
    }
    return call_start(&session->spare, session, id, 0);
}

void call_set_held(struct call *call, size_t bytes)
{
    call->session->backlog_bytes -= call->held;
    call->held = call->size + bytes;
    call->session->backlog_bytes += call->held;
}

bool call_is_wanted(const struct call *call)
{
    return !call->answered && !call->session->closed;
}

void call_mark_answered(struct call *call)
{
    if (!call->answered) {
        call->answered = true;
        TAILQ_REMOVE(&call->session->unanswered, call, link);
    }
}

void call_send(struct call *call)
{
    if (call_is_wanted(call)) {
        call_mark_answered(call);
        call->session->transport->send(call->session, call);
    } else {
        call_close(call);
    }
}

void call_fail(struct call *call, const struct failure *failure)
{
    if (call_is_wanted(call)) {
        call->session->service->counters.failures[failure_code(failure->status)]++;
        log_limited(failure->status == GPUTOPK_INTERNAL ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG,
                    "%s was told %s: %s", call->session->name, gputopk_status_name(failure->status),
                    failure->text);
    }
    block_drop(&call->result);
    call_set_held(call, 0);
    reply_failure(&call->reply, call->id, failure);
    call_send(call);
}

void call_close(struct call *call)
{
    struct session *session = call->session;
    call_mark_answered(call);
    block_drop(&call->result);
    session->service->accepted -= call->accepted;
    session->backlog_bytes -= call->held;
    session->call_count--;
    if (session->closed) {
        session->transport->wake(session);
    }
    if (call == &session->spare) {
        call->session = NULL;
    } else {
        budget_free(session->service->budget, call, call->size);
    }
}
