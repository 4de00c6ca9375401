#include "server/rpc/call.h"

#include "server/log.h"
#include "server/server.h"

#include <assert.h>

static struct call *call_start(struct call *call, struct connection *connection, uint32_t id, size_t size)
{
    struct lifecycle *lifecycle = &connection->server->lifecycle;
    call->connection = connection;
    call->id = id;
    call->result = NULL;
    call->task = NULL;
    call->size = size;
    call->weight = 0;
    call->abandoned = false;
    call->accepted = lifecycle->phase < PHASE_DRAINING;
    lifecycle->accepted += call->accepted;
    list_append(&connection->unanswered, &call->letter.link);
    connection->call_count++;
    call_weigh(call, 0);
    return call;
}

struct call *call_allocate(struct connection *connection, uint32_t id, size_t size)
{
    struct call *call = budget_allocate(&connection->server->budget, size);
    return call ? call_start(call, connection, id, size) : NULL;
}

static struct call *call_try_open(struct connection *connection, uint32_t id)
{
    struct call *call = call_allocate(connection, id, sizeof *call);
    if (call || call_is_open(&connection->spare)) {
        return call;
    }
    return call_start(&connection->spare, connection, id, 0);
}

struct call *call_open(struct connection *connection, uint32_t id)
{
    assert(!call_is_open(&connection->spare));
    return call_try_open(connection, id);
}

void call_weigh(struct call *call, size_t bytes)
{
    call->connection->backlog_bytes -= call->weight;
    call->weight = call->size + bytes;
    call->connection->backlog_bytes += call->weight;
}

bool call_is_wanted(const struct call *call)
{
    return !call->abandoned && call->connection->state != CONNECTION_CLOSED;
}

void call_send(struct call *call)
{
    struct connection *connection = call->connection;
    if (!call_is_wanted(call)) {
        call_close(call);
        return;
    }
    list_remove(&call->letter.link);
    outbox_push(&connection->outbox, &call->letter);
    if (connection != connection->server->roster.current) {
        roster_schedule(connection);
    }
}

void call_fail(struct call *call, const struct failure *failure)
{
    if (call_is_wanted(call)) {
        counters_count_failure(&call->connection->server->counters, failure->status);
        log_limited(failure->status == GPUTOPK_INTERNAL ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG,
                    "%s was told %s: %s", call->connection->name.text, gputopk_status_name(failure->status),
                    failure->text);
    }
    block_drop(&call->result);
    call_weigh(call, 0);
    reply_failure(&call->letter.reply, call->id, failure);
    call_send(call);
}

void call_close(struct call *call)
{
    struct connection *connection = call->connection;
    struct server *server = connection->server;
    list_remove(&call->letter.link);
    block_drop(&call->result);
    server->lifecycle.accepted -= call->accepted;
    connection->backlog_bytes -= call->weight;
    connection->call_count--;
    if (connection->state == CONNECTION_CLOSED) {
        roster_schedule(connection);
    }
    if (call == &connection->spare) {
        call->connection = NULL;
    } else {
        budget_free(&server->budget, call, call->size);
    }
}

void calls_send_failure(struct connection *connection, uint32_t id, const struct failure *failure)
{
    struct call *call = call_try_open(connection, id);
    if (call) {
        call_fail(call, failure);
    } else {
        connection->hung_up = true;
        roster_schedule(connection);
    }
}

void calls_cancel(struct connection *connection)
{
    LIST_EACH (link, &connection->unanswered) {
        struct call *call = CONTAINER_OF(link, struct call, letter.link);
        if (call->task) {
            engine_cancel(call->task);
        }
    }
}

void calls_abandon(struct connection *connection, const struct failure *failure)
{
    calls_cancel(connection);
    while (!list_is_empty(&connection->unanswered)) {
        struct call *call = CONTAINER_OF(connection->unanswered.next, struct call, letter.link);
        list_remove(&call->letter.link);
        call->abandoned = true;
        calls_send_failure(connection, call->id, failure);
    }
}
