#include "server/rpc/dispatch.h"

#include "server/log.h"
#include "server/rpc/describe.h"
#include "server/rpc/selection.h"
#include "server/server.h"

/* `ping` is refused in a drain because load balancers use it to ask whether to send work here. */
static const struct {
    bool before_auth;
    bool in_drain;
} allowed[METHOD_UNKNOWN + 1] = {
    [METHOD_PING] = {.before_auth = true}, [METHOD_AUTH] = {.before_auth = true, .in_drain = true},
    [METHOD_INFO] = {.in_drain = true},    [METHOD_STATS] = {.in_drain = true},
    [METHOD_DETACH] = {.in_drain = true},  [METHOD_UNKNOWN] = {.in_drain = true},
};

/* These refusals outrank any fault in the request, of which a stranger should learn nothing. */
static gputopk_status check_access(const struct connection *connection, enum method method,
                                   struct failure *failure)
{
    const struct lifecycle *lifecycle = &connection->server->lifecycle;
    if (!connection->authenticated && !allowed[method].before_auth) {
        return failure_set(failure, GPUTOPK_UNAUTHENTICATED, "this daemon needs a token: call auth first");
    }
    if (lifecycle->phase >= PHASE_DRAINING && !allowed[method].in_drain) {
        *failure = lifecycle->refusal;
        return failure->status;
    }
    return GPUTOPK_OK;
}

static void answer_auth(struct call *call, const struct auth_params *params)
{
    struct connection *connection = call->connection;
    struct server *server = connection->server;
    if (!connection->is_local && server->options.token_file &&
        !tokens_contain(server->keyring.tokens, params->token, params->token_size)) {
        struct failure failure;
        failure_set(&failure, GPUTOPK_UNAUTHENTICATED, "token: not one that this daemon knows");
        log_limited(LOG_LEVEL_WARNING, "%s gave a wrong token", connection->name.text);
        call_fail(call, &failure);
        return;
    }
    connection->authenticated = true;
    connection->inbox.max_message_bytes = server->options.max_request_bytes;
    reply_true(&call->letter.reply, call->id);
    call_send(call);
}

static void answer(struct call *call, const struct request *request)
{
    switch (request->method) {
    case METHOD_AUTH:
        answer_auth(call, &request->params.auth);
        break;
    case METHOD_ATTACH:
        region_attach(call, &request->params.attach);
        break;
    case METHOD_DETACH:
        region_detach(call, request->params.detach.region);
        break;
    case METHOD_INFO:
        describe_info(call);
        break;
    case METHOD_STATS:
        describe_stats(call);
        break;
    default:
        reply_pong(&call->letter.reply, call->id);
        call_send(call);
        break;
    }
}

static void refuse(struct connection *connection, const struct request *request,
                   const struct failure *failure)
{
    if (request->method == METHOD_TOPK) {
        counters_count_refusal(&connection->server->counters, failure->status);
    }
    if (request->method == METHOD_ATTACH && request->params.attach.kind == ATTACH_MEMFD) {
        int fd = descriptors_claim(connection); /* or the next attach would take it for its own */
        descriptors_discard(connection, &fd, fd >= 0);
    }
    connection_refuse(connection, failure);
}

void dispatch_message(struct connection *connection, const struct message *message)
{
    struct request request;
    struct failure failure;
    gputopk_status status = request_open(message, &request, &failure);
    if (check_access(connection, request.method, &failure) != GPUTOPK_OK || status != GPUTOPK_OK) {
        refuse(connection, &request, &failure);
    } else if (request.method == METHOD_TOPK) {
        selection_start(connection, message);
    } else {
        answer(call_open(connection, request.id), &request);
        connection_consume(connection);
    }
}
