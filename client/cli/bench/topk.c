#include "client/cli/bench/topk.h"

#include "client/cli/bench/gpu.h"
#include "client/cli/bench/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_INPUTS 16
#define MAX_BYTES (INT64_C(1) << 46)

/* The inputs are views of one array, each this much further in, so that they cost the memory of one. */
#define INPUT_SHIFT_ELEMENTS 256

/* Past this size there are only two inputs, since checking each answer takes a while. */
#define LARGE_INPUT_BYTES ((size_t)4 << 20)

#define ALIGNMENT ((size_t)256) /* of outputs on the GPU */

struct topk_state {
    const struct bench_shape *shape;
    char *data; /* where the requests point */
    char *heap;
    gputopk_result *answers[MAX_INPUTS]; /* verified */

    /* With CUDA IPC. */
    void *device;         /* the data, and then `outputs` */
    char *outputs;        /* each slot's */
    size_t indices_bytes; /* in one slot's outputs; the values follow */
    size_t output_bytes;
    char *fetched; /* the outputs of each of `answers`, and then those of the last reply */
};

static size_t input_offset(const struct topk_state *state, unsigned input)
{
    return (size_t)input * INPUT_SHIFT_ELEMENTS * gputopk_dtype_size(state->shape->dtype);
}

static gputopk_status move_to_gpu(struct bench_client *client, size_t size, struct failure *failure)
{
    struct topk_state *state = client->state;
    const struct bench_shape *shape = state->shape;
    size_t entries = (size_t)(shape->rows * MIN(shape->k, shape->n));
    state->indices_bytes = entries * sizeof(int64_t);
    size_t values_bytes = entries * gputopk_dtype_size(shape->dtype);
    state->output_bytes = roundup(state->indices_bytes + values_bytes, ALIGNMENT);
    state->fetched = malloc((client->input_count + 1) * state->output_bytes + 1); /* k may be 0 */
    if (!state->fetched) {
        return bench_no_memory(failure);
    }
    if (bench_gpu_alloc(roundup(size, ALIGNMENT) + client->setup->depth * state->output_bytes, &state->device,
                        failure)) {
        return failure->status;
    }
    state->data = state->device;
    state->outputs = state->data + roundup(size, ALIGNMENT);
    return bench_gpu_copy(state->device, state->heap, size, failure);
}

static gputopk_status make_data(struct bench_client *client, struct failure *failure)
{
    const struct bench_setup *setup = client->setup;
    struct topk_state *state = client->state;
    size_t count =
        (size_t)(state->shape->rows * state->shape->n) + (client->input_count - 1) * INPUT_SHIFT_ELEMENTS;
    size_t size = setup->bytes + input_offset(state, client->input_count - 1);
    void *memory;
    if (setup->transport != GPUTOPK_TRANSPORT_SHARED) {
        memory = state->heap = malloc(size);
    } else if (bench_from_library(gputopk_buffer_alloc(client->connection, size, &memory), failure)) {
        return failure->status;
    }
    if (!memory) {
        return bench_no_memory(failure);
    }
    bench_data_fill(memory, count, state->shape->dtype, client->seed);
    state->data = memory;
    return setup->transport == GPUTOPK_TRANSPORT_CUDA_IPC ? move_to_gpu(client, size, failure) : GPUTOPK_OK;
}

static char *outputs_of(const struct topk_state *state, unsigned slot)
{
    return state->outputs + slot * state->output_bytes;
}

static gputopk_status prepare(struct bench_client *client, unsigned slot, struct failure *failure)
{
    const struct topk_state *state = client->state;
    return state->outputs ? bench_gpu_prepare(outputs_of(state, slot), state->output_bytes, failure)
                          : GPUTOPK_OK;
}

static gputopk_status submit(struct bench_client *client, unsigned input, unsigned slot)
{
    const struct topk_state *state = client->state;
    gputopk_options options = {.backend = client->setup->backend};
    if (state->outputs) {
        options.indices = outputs_of(state, slot);
        options.values = outputs_of(state, slot) + state->indices_bytes;
    }
    const struct bench_shape *shape = state->shape;
    return gputopk_submit(client->connection, state->data + input_offset(state, input), shape->dtype,
                          shape->rows, shape->n, shape->k, &options, slot);
}

/* Brings outputs that are on the GPU to place `place` of `fetched`. */
static gputopk_status fetch(const struct topk_state *state, unsigned slot, unsigned place,
                            gputopk_result *result, struct failure *failure)
{
    if (!state->outputs) {
        return GPUTOPK_OK;
    }
    char *fetched = state->fetched + place * state->output_bytes;
    result->indices = fetched;
    result->values = fetched + state->indices_bytes;
    return bench_gpu_copy(fetched, outputs_of(state, slot), state->output_bytes, failure);
}

static gputopk_status learn_answer(struct bench_client *client, unsigned input, struct failure *failure)
{
    struct topk_state *state = client->state;
    gputopk_result **answer = &state->answers[input];
    if (prepare(client, 0, failure) || bench_from_library(submit(client, input, 0), failure) ||
        bench_from_library(gputopk_collect(client->connection, NULL, answer), failure) ||
        fetch(state, 0, input, *answer, failure) ||
        bench_check_transport(client->setup, (*answer)->transport, failure)) {
        return failure->status;
    }
    const char *data = (state->heap ? state->heap : state->data) + input_offset(state, input);
    return bench_data_verify(state->shape, data, *answer) ? GPUTOPK_OK : bench_wrong_reply(failure);
}

static gputopk_status open_client(struct bench_client *client, struct failure *failure)
{
    struct topk_state *state = client->state = calloc(1, sizeof *state);
    if (!state) {
        return bench_no_memory(failure);
    }
    state->shape = client->setup->request;
    client->input_count = client->setup->bytes > LARGE_INPUT_BYTES ? 2 : MAX_INPUTS;
    gputopk_status status = make_data(client, failure);
    for (unsigned input = 0; input < client->input_count && status == GPUTOPK_OK; input++) {
        status = learn_answer(client, input, failure);
    }
    return status;
}

static void close_client(struct bench_client *client)
{
    struct topk_state *state = client->state;
    if (!state) {
        return;
    }
    for (unsigned input = 0; input < client->input_count; input++) {
        gputopk_result_free(state->answers[input]);
    }
    if (state->device && gputopk_device_detach(client->connection, state->device) == GPUTOPK_OK) {
        bench_gpu_free(state->device);
    }
    free(state->fetched);
    free(state->heap);
    free(state);
}

static gputopk_status check(struct bench_client *client, unsigned input, unsigned slot,
                            gputopk_result *result, struct failure *failure)
{
    const struct topk_state *state = client->state;
    client->tally.on_gpu += result->backend == GPUTOPK_BACKEND_GPU;
    if (fetch(state, slot, client->input_count, result, failure)) {
        return failure->status;
    }
    return bench_data_same(result, state->answers[input]) ? GPUTOPK_OK : bench_wrong_reply(failure);
}

static void describe(const void *request, bool json)
{
    const struct bench_shape *shape = request;
    printf(json ? "\"shape\": [%" PRId64 ", %" PRId64 "], \"dtype\": \"%s\", \"k\": %" PRId64 ", "
                : "%" PRId64 " x %" PRId64 " %s, k %" PRId64 ", ",
           shape->rows, shape->n, name_of(NAMES_DTYPE, shape->dtype), shape->k);
}

const struct bench_method bench_topk_method = {open_client, close_client, prepare, submit, check, describe};

/* ---- The command ---- */

struct topk_settings {
    struct bench_settings bench;
    struct bench_shape shape;
};

static bool parse_shape(const struct flag_use *use)
{
    struct bench_shape *shape = use->member;
    if (!shape_parse(use->text, &shape->rows, &shape->n)) {
        return flag_must_be(use, "ROWSxN or N, each 1 or more, such as 64x151936");
    }
    return shape->n <= MAX_BYTES / shape->rows || flag_must_be(use, "small enough to fit in memory");
}

#define AT(name) .member = MEMBER(struct topk_settings, name)

static const struct flag request_flags[] = {
    {"shape", "ROWSxN", "the rows in a request, and their length (default: 1x128256)", parse_shape,
     AT(shape)},
    {"k", "K", "the winners in each row (default: 50)", flag_count, AT(shape.k), .letter = 'k'},
    {"dtype", "TYPE", "such as bfloat16 or int32 (default: float32)", flag_name, AT(shape.dtype),
     .names = NAMES_DTYPE},
    {"transport", "NAME",
     "inline, shared or cuda; cuda leaves the results on the GPU, and runs an empty kernel before each "
     "request, as a program that uses the GPU would (default: shared, or inline over TCP)",
     bench_parse_transport, AT(bench.setup.transport)},
    {"backend", "NAME", "auto, gpu or cpu (default: auto)", flag_name, AT(bench.setup.backend),
     .names = NAMES_BACKEND},
    {0},
};

int bench_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "search") == 0) {
        return bench_search_main(argc - 1, argv + 1);
    }
    struct topk_settings settings = {bench_defaults(),
                                     {.dtype = GPUTOPK_FLOAT32, .rows = 1, .n = 128256, .k = 50}};
    const struct flag_group groups[] = {
        {"Each request", request_flags, 0},
        {"The load", bench_load_flags, offsetof(struct topk_settings, bench)},
        {"Daemon", connection_flags, offsetof(struct topk_settings, bench.connection)},
        {0}};
    const struct command command = {
        .name = "gpu-topk bench",
        .introduction =
            "Usage: gpu-topk bench [OPTION]...\n"
            "  or:  gpu-topk bench search COLLECTION [QUERIES] [OPTION]...\n"
            "Load a running gpu-topkd with random data, verify every reply, and report throughput and\n"
            "latency. Ctrl-C ends the run early, with a report. The second form has its own --help.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk bench --shape 64x151936 -k 50 --backend gpu\n"
                      "  gpu-topk bench --shape 4096 -k 10 --clients 64 --depth 32 --json\n",
    };
    int status = 0;
    if (!command_parse(&command, argc, argv, &settings, NULL, &status)) {
        return status;
    }
    const struct bench_shape *shape = &settings.shape;
    struct bench_setup *setup = &settings.bench.setup;
    setup->method = &bench_topk_method;
    setup->request = shape;
    setup->bytes = (size_t)(shape->rows * shape->n) * gputopk_dtype_size(shape->dtype);
    bool fits = bench_fits_in_memory((double)setup->bytes * setup->clients, "--shape and --clients");
    return fits && bench_run(&settings.bench) ? EXIT_SUCCESS : EXIT_FAILURE;
}
