#include "client/lib/session.h"

#include "client/lib/deadline.h"
#include "client/lib/error.h"
#include "client/lib/methods/control.h"

#define FIRST_PAUSE_NS INT64_C(20000000)
#define LONGEST_PAUSE_NS INT64_C(1000000000)

int64_t session_deadline(const gputopk_client *client)
{
    return deadline_in(client->config.timeout_ms);
}

static gputopk_status authenticate(gputopk_client *client, int64_t deadline, struct failure *failure)
{
    struct exchange exchange;
    method_auth(&exchange, client->token);
    gputopk_status status = channel_call(&client->channel, &exchange, deadline, failure);
    if (status) {
        channel_close(&client->channel, "it was not authenticated");
    }
    return status;
}

static gputopk_status open_connection(gputopk_client *client, int64_t deadline, struct failure *failure)
{
    int fd;
    const struct address *reached;
    gputopk_status status = dial(&client->choices, deadline, &fd, &reached, failure);
    if (status) {
        return status;
    }
    channel_open(&client->channel, fd, reached);
    client->address = address_format(reached);
    client->request_limit = 0;
    regions_forget_attachments(&client->regions);
    return client->token ? authenticate(client, deadline, failure) : GPUTOPK_OK;
}

gputopk_status session_connect(gputopk_client *client, int64_t deadline, struct failure *failure)
{
    if (channel_is_usable(&client->channel)) {
        return GPUTOPK_OK;
    }
    gputopk_status status = channel_finish(&client->channel, deadline, failure);
    if (status) {
        return status;
    }
    int64_t attempt_deadline = deadline_earlier(deadline, deadline_in(client->config.connect_timeout_ms));
    status = open_connection(client, attempt_deadline, failure);
    if (status == GPUTOPK_CANNOT_CONNECT || status == GPUTOPK_TIMED_OUT) {
        /* Only the call's own timeout is GPUTOPK_TIMED_OUT; an attempt that took too long may be retried. */
        status = failure->status = deadline_passed(deadline) ? GPUTOPK_TIMED_OUT : GPUTOPK_CANNOT_CONNECT;
    }
    return status;
}

int64_t session_retry_time(const gputopk_client *client, const struct client_method *method,
                           gputopk_status status, uint32_t retries)
{
    bool may_pass = status == GPUTOPK_CANNOT_CONNECT ||
                    (status == GPUTOPK_CONNECTION_LOST && (!method || method->may_repeat)) ||
                    status == GPUTOPK_OVERLOADED || status == GPUTOPK_UNAVAILABLE;
    if (!may_pass || retries >= client->config.retries) {
        return DEADLINE_NEVER;
    }
    int64_t now = deadline_now();
    if (retries == 0) {
        return now;
    }
    int64_t pause = FIRST_PAUSE_NS;
    for (uint32_t i = 1; i < retries && pause < LONGEST_PAUSE_NS; i++) {
        pause = deadline_earlier(2 * pause, LONGEST_PAUSE_NS);
    }
    /* The clock's scrambled low bits take up to a quarter off, so that clients that failed together part. */
    uint32_t noise = (uint32_t)now * UINT32_C(2654435761);
    return now + pause - noise % (pause / 4);
}

gputopk_status session_run(gputopk_client *client, const struct client_method *method,
                           session_attempt *attempt, void *context, struct failure *failure)
{
    int64_t deadline = session_deadline(client);
    for (uint32_t retries = 0;; retries++) {
        gputopk_status status = session_connect(client, deadline, failure);
        if (status == GPUTOPK_OK && attempt) {
            status = attempt(client, context, deadline, failure);
        }
        int64_t retry_time = session_retry_time(client, method, status, retries);
        if (retry_time >= deadline) {
            return status;
        }
        deadline_sleep(retry_time);
    }
}

static gputopk_status attempt_call(gputopk_client *client, void *exchange, int64_t deadline,
                                   struct failure *failure)
{
    return channel_call(&client->channel, exchange, deadline, failure);
}

gputopk_status session_request_limit(gputopk_client *client, size_t *limit, struct failure *failure)
{
    if (client->request_limit == 0 || !channel_is_usable(&client->channel)) {
        gputopk_value *info = NULL;
        struct exchange exchange;
        method_info(&exchange, &info);
        gputopk_status status = session_run(client, exchange.method, attempt_call, &exchange, failure);
        if (status) {
            return status;
        }
        gputopk_number number =
            gputopk_value_number(gputopk_value_get(gputopk_value_get(info, "limits"), "max_request_size"));
        gputopk_value_free(info);
        bool is_stated = number.dtype == GPUTOPK_INT64 && number.as.i64 > 0;
        client->request_limit = is_stated ? (size_t)number.as.i64 : PROTO_DEFAULT_MAX_MESSAGE_BYTES;
    }
    *limit = client->request_limit;
    return GPUTOPK_OK;
}

gputopk_status session_call(gputopk_client *client, struct exchange *exchange)
{
    if (!client) {
        return error_null("client");
    }
    struct failure failure;
    return error_publish(session_run(client, exchange->method, attempt_call, exchange, &failure), &failure);
}
