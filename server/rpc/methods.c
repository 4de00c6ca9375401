#include "server/rpc/methods.h"

#include "server/rpc/catalog.h"
#include "server/rpc/collection_call.h"
#include "server/rpc/describe.h"
#include "server/rpc/sample.h"
#include "server/rpc/topk.h"

#include <stdio.h>
#include <string.h>

struct method {
    const char *name;
    bool before_auth;
    bool while_draining;
    bool writes;     /* it changes collections */
    bool has_params; /* without this, a request that gives any is refused */
    enum turn_wait wait;

    /* One of these two. A small method's `answer` reads the params and ends the call, now or later; or it
     * returns a failure, which is sent for it. It keeps later requests waiting with session_pause(). */
    gputopk_status (*answer)(struct call *call, const struct message *message, struct failure *failure);
    const struct array_method *arrays;

    /* Optional: called in their place when the session may not use the method. */
    void (*refused)(struct session *session, const struct message *message);
};

static const struct method methods[] = {
    {"topk", .has_params = true, .arrays = &topk_method},
    {"sample", .has_params = true, .arrays = &sample_method},
    /* Refused in a drain, because load balancers use it to ask whether to send work here. */
    {"ping", .before_auth = true, .answer = describe_ping},
    {"info", .while_draining = true, .answer = describe_info},
    {"stats", .while_draining = true, .answer = describe_stats},
    {"auth", .before_auth = true, .while_draining = true, .has_params = true, .answer = auth_answer},
    {"attach", .has_params = true, .answer = region_attach, .refused = region_refuse_attach},
    {"detach", .while_draining = true, .has_params = true, .answer = region_detach},
    {"create", .writes = true, .has_params = true, .wait = WAITS_FOR_CREATIONS, .answer = catalog_create},
    {"drop", .writes = true, .has_params = true, .wait = WAITS_FOR_OWN_WRITES, .answer = catalog_drop},
    {"collections", .wait = WAITS_FOR_OWN_WRITES, .answer = catalog_list},
    {"upsert", .writes = true, .has_params = true, .wait = WAITS_FOR_LOADING, .arrays = &upsert_method},
    {"delete", .writes = true, .has_params = true, .wait = WAITS_FOR_LOADING, .arrays = &delete_method},
    {"fetch", .has_params = true, .wait = WAITS_FOR_OWN_WRITES, .arrays = &fetch_method},
    {"search", .has_params = true, .wait = WAITS_FOR_OWN_WRITES, .arrays = &search_method},
};

enum { METHODS = sizeof methods / sizeof *methods };

const char *method_name_at(size_t index)
{
    return index < METHODS ? methods[index].name : NULL;
}

static gputopk_status answer_unknown(struct call *call, const struct message *message,
                                     struct failure *failure)
{
    (void)call;
    char known[FAILURE_TEXT_SIZE] = "";
    for (size_t i = 0, used = 0; i < METHODS && used < sizeof known; i++) {
        const char *joint = i + 1 < METHODS ? ", " : " or ";
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? joint : "", methods[i].name);
    }
    return request_refuse_method(message, known, failure);
}

static const struct method *find_method(const struct message *message)
{
    static const struct method unknown = {
        .while_draining = true, .has_params = true, .answer = answer_unknown};
    struct method_name name = request_method(message);
    for (const struct method *method = methods; method < methods + METHODS; method++) {
        if (name.size == strlen(method->name) && memcmp(name.text, method->name, name.size) == 0) {
            return method;
        }
    }
    return &unknown;
}

/* These refusals outrank any fault in the request, of which a stranger should learn nothing. */
static gputopk_status check_access(const struct session *session, const struct method *method,
                                   struct failure *failure)
{
    if (!session->authenticated && !method->before_auth) {
        return failure_set(failure, GPUTOPK_UNAUTHENTICATED, "this daemon needs a token: call auth first");
    }
    if (method->writes && auth_check_writer(session, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    if (session->service->phase >= PHASE_DRAINING && !method->while_draining) {
        *failure = session->service->refusal;
        return failure->status;
    }
    return GPUTOPK_OK;
}

static void refuse(struct session *session, const struct method *method, const struct message *message,
                   const struct failure *failure)
{
    if (method->arrays) {
        counters_count_refusal(&session->service->counters, method->arrays->tally, failure->status);
    }
    if (method->refused) {
        method->refused(session, message);
    }
    session_fail(session, message->summary.id, failure);
}

static void answer(struct call *call, const struct method *method, const struct message *message)
{
    struct failure failure;
    if ((!method->has_params && request_read_no_params(message, method->name, &failure) != GPUTOPK_OK) ||
        method->answer(call, message, &failure) != GPUTOPK_OK) {
        call_fail(call, &failure);
    }
}

void methods_dispatch(struct session *session, const struct delivery *delivery)
{
    const struct message *message = &delivery->message;
    const struct method *method = find_method(message);
    struct failure failure;
    if (check_access(session, method, &failure) != GPUTOPK_OK) {
        refuse(session, method, message, &failure);
    } else if (!turn_has_come(session, method->wait)) {
        uint64_t deadline_ns = frame_deadline_ns(&message->summary, delivery->received_ns);
        if (!deadline_ns || uv_hrtime() < deadline_ns) {
            turn_await(session, method->wait);
            return;
        }
        failure_set(&failure, GPUTOPK_DEADLINE_EXCEEDED, "timeout_ms: passed before the work could start");
        refuse(session, method, message, &failure);
    } else if (method->arrays) {
        array_call_start(session, delivery, method->arrays);
        return;
    } else {
        answer(call_open(session, message->summary.id), method, message);
    }
    session->transport->consume(session);
}
