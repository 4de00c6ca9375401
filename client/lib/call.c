#include "client/lib/call.h"

#include <stdlib.h>

gputopk_status call_init(struct call *call, gputopk_client *client, const struct call_method *method,
                         void *arguments, struct failure *failure)
{
    exchange_start(&call->exchange, &method->wire, call);
    call->method = method;
    call->client = client;
    call->arguments = arguments;
    call->result = NULL;
    call->array_count = 0;
    call->extra_text = 0;
    call->retries = 0;
    call->text = NULL;
    gputopk_status status = method->prepare ? method->prepare(call, failure) : GPUTOPK_OK;
    if (status || call->extra_text == 0) {
        return status;
    }
    call->text = malloc(OUTGOING_TEXT_SIZE + call->extra_text);
    return call->text ? GPUTOPK_OK : failure_set(failure, GPUTOPK_NO_MEMORY, "no memory for a request");
}

gputopk_status call_hold(struct call *call, size_t first, size_t end, struct failure *failure)
{
    gputopk_status status = GPUTOPK_OK;
    for (size_t i = first; i < end && status == GPUTOPK_OK; i++) {
        status = array_hold(&call->arrays[i], &call->client->regions, failure);
    }
    return status;
}

gputopk_status call_post(struct call *call, int64_t deadline, struct failure *failure)
{
    gputopk_client *client = call->client;
    const struct call_method *method = call->method;
    for (size_t i = 0; i < call->array_count; i++) {
        gputopk_status status = array_route(&call->arrays[i], &client->regions, deadline, failure);
        if (status) {
            return status;
        }
    }
    struct outgoing *request = &call->exchange.request;
    encode_start_in(request, method->wire.name, call->text ? call->text : request->text,
                    OUTGOING_TEXT_SIZE + call->extra_text);
    if (method->encode) {
        method->encode(call->arguments, request);
    }
    int64_t spin_us = method->spin_us ? method->spin_us(call) : 0;
    client->channel.spin_ns = (client->config.spin_us ? client->config.spin_us : spin_us) * 1000;
    channel_post(&client->channel, &call->exchange);
    return GPUTOPK_OK;
}

void call_take_result(struct call *call, gputopk_result **result)
{
    if (result) {
        *result = call->result;
        call->result = NULL;
    }
}

void call_destroy(struct call *call)
{
    for (size_t i = 0; i < call->array_count; i++) {
        array_release(&call->arrays[i]);
    }
    free(call->text);
    gputopk_result_free(call->result);
}
