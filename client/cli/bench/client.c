#include "client/cli/bench/client.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A request in flight. */
struct bench_slot {
    unsigned input;
    int64_t submitted_ns;
    struct bench_slot *next_free;
};

int64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

gputopk_status bench_from_library(gputopk_status status, struct failure *failure)
{
    if (status == GPUTOPK_OK) {
        return status;
    }
    const char *cause = gputopk_last_error() + strlen(gputopk_status_name(status)) + strlen(": ");
    failure_set(failure, status, "%s", cause);
    return status;
}

gputopk_status bench_wrong_reply(struct failure *failure)
{
    return failure_set(failure, GPUTOPK_INTERNAL, "the daemon sent a wrong answer");
}

gputopk_status bench_no_memory(struct failure *failure)
{
    failure_set(failure, GPUTOPK_NO_MEMORY, "no memory for the load's data");
    return GPUTOPK_NO_MEMORY;
}

gputopk_status bench_check_transport(const struct bench_setup *setup, uint32_t transport,
                                     struct failure *failure)
{
    if (transport == setup->transport) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_UNSUPPORTED, "that transport needs a daemon on a Unix socket%s",
                       setup->transport == GPUTOPK_TRANSPORT_CUDA_IPC ? " that runs the request on this GPU"
                                                                      : "");
}

gputopk_status bench_client_open(struct bench_client *client, struct failure *failure)
{
    client->free_slot = client->slots = calloc(client->setup->depth, sizeof *client->slots);
    if (!client->slots) {
        return bench_no_memory(failure);
    }
    for (unsigned i = 1; i < client->setup->depth; i++) {
        client->slots[i - 1].next_free = &client->slots[i];
    }
    return client->setup->method->open(client, failure);
}

/* A slot is free. */
static gputopk_status submit(struct bench_client *client, unsigned input, struct failure *failure)
{
    struct bench_slot *slot = client->free_slot;
    client->free_slot = slot->next_free;
    slot->input = input;
    const struct bench_method *method = client->setup->method;
    unsigned place = (unsigned)(slot - client->slots);
    if (method->prepare && method->prepare(client, place, failure)) {
        return failure->status;
    }
    slot->submitted_ns = bench_now_ns();
    return bench_from_library(method->submit(client, input, place), failure);
}

static gputopk_status collect(struct bench_client *client, int64_t *now_ns, struct failure *failure)
{
    uint64_t tag = 0;
    gputopk_result *result;
    gputopk_status status = gputopk_collect(client->connection, &tag, &result);
    *now_ns = bench_now_ns();
    struct bench_slot *slot = &client->slots[tag];
    if (status != GPUTOPK_TIMED_OUT) {
        slot->next_free = client->free_slot;
        client->free_slot = slot;
    }
    if (status == GPUTOPK_OVERLOADED) {
        client->tally.overloaded++;
        return GPUTOPK_OK;
    }
    if (status) {
        return bench_from_library(status, failure);
    }
    bench_histogram_add(&client->tally.latency_ns, (uint64_t)(*now_ns - slot->submitted_ns));
    atomic_store_explicit(&client->replies, client->tally.latency_ns.count, memory_order_relaxed);
    status = client->setup->method->check(client, slot->input, (unsigned)tag, result, failure);
    gputopk_result_free(result);
    return status;
}

gputopk_status bench_client_run(struct bench_client *client, const _Atomic int64_t *until_ns,
                                struct failure *failure)
{
    memset(&client->tally, 0, sizeof client->tally);
    client->replies = 0;
    unsigned input = (unsigned)(client->seed % client->input_count);
    bool in_time = true; /* so that there is something to report, however short the run */
    gputopk_status status = GPUTOPK_OK;
    while (status == GPUTOPK_OK && (in_time || gputopk_pending(client->connection) > 0)) {
        if (in_time && client->free_slot) {
            status = submit(client, input, failure);
            input = (input + 1) % client->input_count;
        } else {
            int64_t now_ns;
            status = collect(client, &now_ns, failure);
            in_time = now_ns < *until_ns;
        }
    }
    return status;
}

void bench_client_close(struct bench_client *client)
{
    if (client->setup->method->close) {
        client->setup->method->close(client);
    }
    free(client->slots);
}
