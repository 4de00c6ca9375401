#include "client/lib/pipeline.h"

#include "client/lib/deadline.h"
#include "client/lib/error.h"

#include <stdlib.h>
#include <string.h>

/* Past this, keeping requests back saves nothing and only delays them. */
#define COALESCED_BYTES 16384

/* A submitted request is one allocation. */
struct submitted {
    struct call call;
    max_align_t arguments[];
};

static gputopk_status attempt_call(gputopk_client *client, void *context, int64_t deadline,
                                   struct failure *failure)
{
    struct call *call = context;
    gputopk_status status = call_post(call, deadline, failure);
    return status ? status : channel_await(&client->channel, &call->exchange, deadline, failure);
}

gputopk_status pipeline_run(gputopk_client *client, const struct call_method *method, void *arguments,
                            gputopk_result **result, struct failure *failure)
{
    struct call call;
    gputopk_status status = call_init(&call, client, method, arguments, failure);
    if (status == GPUTOPK_OK) {
        status = session_run(client, &method->wire, attempt_call, &call, failure);
    }
    call_take_result(&call, result);
    call_destroy(&call);
    return status;
}

gputopk_status pipeline_call(gputopk_client *client, const struct call_method *method, void *arguments,
                             gputopk_result **result)
{
    if (result) {
        *result = NULL;
    }
    if (!client) {
        return error_null("client");
    }
    struct failure failure;
    return error_publish(pipeline_run(client, method, arguments, result, &failure), &failure);
}

static void call_free(struct call *call)
{
    call_destroy(call);
    free(call);
}

/* Succeeds once the request is sure to reach `ended`, whatever its outcome. */
static gputopk_status attempt_submit(gputopk_client *client, void *context, int64_t deadline,
                                     struct failure *failure)
{
    struct call *call = context;
    struct channel *channel = &client->channel;
    gputopk_status status = call_post(call, deadline, failure);
    if (status || (client->config.coalesce && channel->unsent_bytes < COALESCED_BYTES)) {
        return status;
    }
    /* It is the last in the queue, so it is still unsent if the flush times out. */
    status = channel_flush(channel, deadline, failure);
    if (status) {
        channel_withdraw(channel, &call->exchange);
    }
    return status;
}

gputopk_status pipeline_submit(gputopk_client *client, const struct call_method *method,
                               const void *arguments, uint64_t tag)
{
    if (!client) {
        return error_null("client");
    }
    struct failure failure;
    struct submitted *submitted = malloc(sizeof *submitted + method->arguments_size);
    if (!submitted) {
        return error_publish(failure_set(&failure, GPUTOPK_NO_MEMORY, "no memory for a request"), &failure);
    }
    if (arguments) {
        memcpy(submitted->arguments, arguments, method->arguments_size);
    }
    struct call *call = &submitted->call;
    gputopk_status status = call_init(call, client, method, submitted->arguments, &failure);
    if (status == GPUTOPK_OK) {
        call->tag = tag;
        call->exchange.ended_to = &client->ended;
        status = session_run(client, call->exchange.method, attempt_submit, call, &failure);
    }
    if (status) {
        call_free(call);
    } else {
        client->pending++;
    }
    return error_publish(status, &failure);
}

/* The first request that has ended for good, or NULL. Those before it move to `to_retry`. A write never
 * does, since it would take effect after the requests that were submitted behind it. */
static struct call *take_ended(gputopk_client *client)
{
    struct exchange *exchange;
    while ((exchange = TAILQ_FIRST(&client->ended))) {
        TAILQ_REMOVE(&client->ended, exchange, link);
        struct call *call = call_of(exchange);
        call->retry_time =
            session_retry_time(client, exchange->method, exchange->outcome.status, call->retries);
        if (call->retry_time == DEADLINE_NEVER || !exchange->method->may_repeat) {
            return call;
        }
        TAILQ_INSERT_TAIL(&client->to_retry, exchange, link);
    }
    return NULL;
}

static int64_t next_retry_time(const gputopk_client *client)
{
    struct exchange *first = TAILQ_FIRST(&client->to_retry);
    return first ? call_of(first)->retry_time : DEADLINE_NEVER;
}

/* Posts again the requests that are due. They share one attempt to connect, which may be slow to fail. If the
 * caller's time runs out first, that costs them no retry. */
static void retry_due(gputopk_client *client, int64_t deadline)
{
    struct failure failure;
    gputopk_status connection = session_connect(client, deadline, &failure);
    while (deadline_passed(next_retry_time(client))) {
        struct exchange *exchange = TAILQ_FIRST(&client->to_retry);
        struct call *call = call_of(exchange);
        TAILQ_REMOVE(&client->to_retry, exchange, link);
        gputopk_status status = connection ? connection : call_post(call, deadline, &failure);
        if (status == GPUTOPK_TIMED_OUT) {
            TAILQ_INSERT_HEAD(&client->to_retry, exchange, link);
            return;
        }
        call->retries++;
        if (status) {
            exchange->outcome = failure;
            TAILQ_INSERT_TAIL(&client->ended, exchange, link);
        }
    }
}

/* Retries the requests that are due, or else waits for a reply or for the next to fall due. */
static void advance(gputopk_client *client, int64_t deadline)
{
    int64_t retry_time = next_retry_time(client);
    if (deadline_passed(retry_time)) {
        retry_due(client, deadline);
    } else if (channel_is_busy(&client->channel)) {
        channel_step(&client->channel, deadline_earlier(deadline, retry_time));
    } else {
        deadline_sleep(deadline_earlier(deadline, retry_time));
    }
}

gputopk_status gputopk_collect(gputopk_client *client, uint64_t *tag, gputopk_result **result)
{
    if (result) {
        *result = NULL;
    }
    if (!client) {
        return error_null("client");
    }
    struct failure failure;
    if (client->pending == 0) {
        return error_publish(failure_set(&failure, GPUTOPK_INVALID_ARGUMENT, "no request is pending"),
                             &failure);
    }
    struct call *call = take_ended(client);
    int64_t deadline = call ? DEADLINE_NEVER : session_deadline(client);
    while (!call) {
        advance(client, deadline);
        call = take_ended(client);
        if (!call && deadline_passed(deadline)) {
            return error_publish(channel_timed_out(&client->channel, &failure), &failure);
        }
    }
    client->pending--;
    if (tag) {
        *tag = call->tag;
    }
    gputopk_status status = error_publish(call->exchange.outcome.status, &call->exchange.outcome);
    call_take_result(call, result);
    call_free(call);
    return status;
}

size_t gputopk_pending(const gputopk_client *client)
{
    return client ? client->pending : 0;
}

gputopk_status gputopk_flush(gputopk_client *client)
{
    if (!client) {
        return error_null("client");
    }
    struct failure failure;
    return error_publish(channel_flush(&client->channel, session_deadline(client), &failure), &failure);
}

void pipeline_discard(gputopk_client *client)
{
    TAILQ_CONCAT(&client->ended, &client->to_retry, link);
    for (struct exchange *exchange = TAILQ_FIRST(&client->ended), *next; exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        call_free(call_of(exchange));
    }
    TAILQ_INIT(&client->ended);
    client->pending = 0;
}
