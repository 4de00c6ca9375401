#include "client/cli/bench_client.h"

#include "client/cli/bench_gpu.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The inputs are views of one array, each this much further in, so that they cost the memory of one. */
#define INPUT_SHIFT_ELEMENTS 256

/* Past this size there are only two inputs, since checking each answer takes a while. */
#define LARGE_INPUT_BYTES ((size_t)4 << 20)

int64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static gputopk_status from_library(gputopk_status status, struct failure *failure)
{
    if (status == GPUTOPK_OK) {
        return status;
    }
    const char *cause = gputopk_last_error() + strlen(gputopk_status_name(status)) + strlen(": ");
    return failure_set(failure, status, "%s", cause);
}

static gputopk_status wrong_reply(struct failure *failure)
{
    return failure_set(failure, GPUTOPK_INTERNAL, "the daemon sent a wrong answer");
}

static size_t input_offset(const struct bench_client *client, unsigned input)
{
    return (size_t)input * INPUT_SHIFT_ELEMENTS * gputopk_dtype_size(client->plan->shape.dtype);
}

/* Sets `*host` to where the data can be read here. */
static gputopk_status make_data(struct bench_client *client, char **host, struct failure *failure)
{
    const struct bench_plan *plan = client->plan;
    size_t count =
        (size_t)(plan->shape.rows * plan->shape.n) + (client->input_count - 1) * INPUT_SHIFT_ELEMENTS;
    size_t size = plan->bytes + input_offset(client, client->input_count - 1);
    void *memory = NULL;
    if (plan->transport == GPUTOPK_TRANSPORT_SHARED) {
        from_library(gputopk_buffer_alloc(client->connection, size, &memory), failure);
    } else if (!(memory = client->heap = malloc(size))) {
        failure_set(failure, GPUTOPK_NO_MEMORY, "no memory for %zu bytes of data", size);
    }
    if (!memory) {
        return failure->status;
    }
    bench_data_fill(memory, count, plan->shape.dtype, client->seed);
    client->data = *host = memory;
    if (plan->transport != GPUTOPK_TRANSPORT_CUDA_IPC) {
        return GPUTOPK_OK;
    }
    gputopk_status status = bench_gpu_upload(memory, size, &client->device, failure);
    client->data = client->device;
    return status;
}

static gputopk_status submit(struct bench_client *client, unsigned input, uint64_t tag,
                             struct failure *failure)
{
    const struct bench_shape *shape = &client->plan->shape;
    const gputopk_options options = {.backend = client->plan->backend};
    return from_library(gputopk_submit(client->connection, client->data + input_offset(client, input),
                                       shape->dtype, shape->rows, shape->n, shape->k, &options, tag),
                        failure);
}

static gputopk_status learn_answer(struct bench_client *client, unsigned input, const char *host,
                                   struct failure *failure)
{
    const struct bench_plan *plan = client->plan;
    gputopk_result **answer = &client->answers[input];
    if (submit(client, input, 0, failure) ||
        from_library(gputopk_collect(client->connection, NULL, answer), failure)) {
        return failure->status;
    }
    if ((*answer)->transport != plan->transport) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED, "that transport needs a daemon on a Unix socket%s",
                           client->device ? " that runs the request on this GPU" : "");
    }
    bool right = bench_data_verify(&plan->shape, host + input_offset(client, input), *answer);
    return right ? GPUTOPK_OK : wrong_reply(failure);
}

gputopk_status bench_client_open(struct bench_client *client, struct failure *failure)
{
    client->input_count = client->plan->bytes > LARGE_INPUT_BYTES ? 2 : BENCH_MAX_INPUTS;
    char *host = NULL;
    gputopk_status status = make_data(client, &host, failure);
    for (unsigned input = 0; input < client->input_count && status == GPUTOPK_OK; input++) {
        status = learn_answer(client, input, host, failure);
    }
    return status;
}

/* A request's tag holds the time at which it was submitted, and which input it has. */
static gputopk_status submit_timed(struct bench_client *client, unsigned input, struct failure *failure)
{
    if (client->device && bench_gpu_touch(failure)) {
        return failure->status;
    }
    return submit(client, input, (uint64_t)bench_now_ns() * BENCH_MAX_INPUTS + input, failure);
}

static gputopk_status collect_timed(struct bench_client *client, int64_t *now_ns, struct failure *failure)
{
    uint64_t tag;
    gputopk_result *result;
    gputopk_status status = gputopk_collect(client->connection, &tag, &result);
    *now_ns = bench_now_ns();
    if (status == GPUTOPK_OVERLOADED) {
        client->tally.overloaded++;
        return GPUTOPK_OK;
    }
    if (status) {
        return from_library(status, failure);
    }
    unsigned input = tag % BENCH_MAX_INPUTS;
    uint64_t latency = ((uint64_t)*now_ns * BENCH_MAX_INPUTS + input - tag) / BENCH_MAX_INPUTS;
    bench_histogram_add(&client->tally.latency_ns, latency);
    client->tally.on_gpu += result->backend == GPUTOPK_BACKEND_GPU;
    atomic_store_explicit(&client->replies, client->tally.latency_ns.count, memory_order_relaxed);
    bool right = bench_data_same(result, client->answers[input]);
    gputopk_result_free(result);
    return right ? GPUTOPK_OK : wrong_reply(failure);
}

gputopk_status bench_client_run(struct bench_client *client, const _Atomic int64_t *until_ns,
                                struct failure *failure)
{
    memset(&client->tally, 0, sizeof client->tally);
    client->replies = 0;
    unsigned input = 0;
    bool in_time = true; /* so that there is something to report, however short the run */
    gputopk_status status = GPUTOPK_OK;
    while (status == GPUTOPK_OK && (in_time || gputopk_pending(client->connection) > 0)) {
        if (in_time && gputopk_pending(client->connection) < client->plan->depth) {
            status = submit_timed(client, input, failure);
            input = (input + 1) % client->input_count;
        } else {
            int64_t now_ns;
            status = collect_timed(client, &now_ns, failure);
            in_time = now_ns < *until_ns;
        }
    }
    return status;
}

void bench_client_close(struct bench_client *client)
{
    for (unsigned input = 0; input < client->input_count; input++) {
        gputopk_result_free(client->answers[input]);
    }
    if (client->device && gputopk_device_detach(client->connection, client->device) == GPUTOPK_OK) {
        bench_gpu_free(client->device);
    }
    free(client->heap);
}
