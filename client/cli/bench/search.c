/* `gpu-topk bench search`. One search for all the queries gives the answer; the load then asks for them a
 * batch at a time, and each reply must be its part of that answer. */
#include "client/cli/bench/client.h"
#include "client/cli/bench/data.h"
#include "client/cli/bench/run.h"
#include "client/cli/collection/description.h"
#include "client/cli/collection/request.h"
#include "client/cli/collection/vectors.h"
#include "client/cli/dialect_flags.h"
#include "client/cli/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define LEAST_RANDOM_QUERIES 256
#define MAX_BATCH (1 << 20)

struct search_load {
    struct bench_settings bench;
    struct search_request request;
    const char *path; /* NULL for random queries */
    gputopk_result *answer;
};

static size_t entries_of(const struct bench_setup *setup)
{
    const struct search_load *load = setup->request;
    return (size_t)(setup->queries * load->request.k);
}

/* Results go to shared memory too, unless k passes the collection's count. */
static size_t output_bytes(const struct bench_setup *setup)
{
    const struct search_load *load = setup->request;
    bool is_shared = setup->transport != GPUTOPK_TRANSPORT_INLINE &&
                     gputopk_result_matches(load->answer)->k == load->request.k;
    return is_shared ? roundup(entries_of(setup) * (sizeof(int64_t) + sizeof(float)), sizeof(int64_t)) : 0;
}

/* The state is where this client's requests point: each slot's outputs, and then the queries. */
static gputopk_status open_client(struct bench_client *client, struct failure *failure)
{
    const struct bench_setup *setup = client->setup;
    const struct search_load *load = setup->request;
    const struct array *queries = &load->request.queries.sheet.array;
    client->input_count = (unsigned)MIN(queries->rows / (size_t)setup->queries, UINT32_MAX);
    client->state = (void *)queries->data;
    if (setup->transport == GPUTOPK_TRANSPORT_INLINE) {
        return GPUTOPK_OK;
    }
    size_t size = client->input_count * setup->bytes, outputs = setup->depth * output_bytes(setup);
    if (bench_from_library(gputopk_buffer_alloc(client->connection, outputs + size, &client->state),
                           failure)) {
        return failure->status;
    }
    memcpy((char *)client->state + outputs, queries->data, size);
    return GPUTOPK_OK;
}

static gputopk_status submit(struct bench_client *client, unsigned input, unsigned slot)
{
    const struct bench_setup *setup = client->setup;
    const struct search_request *request = &((const struct search_load *)setup->request)->request;
    const struct array *queries = &request->queries.sheet.array;
    char *memory = client->state;
    gputopk_search_options options = request->options;
    if (output_bytes(setup)) {
        options.ids = (int64_t *)(memory + slot * output_bytes(setup));
        options.scores = (float *)(options.ids + entries_of(setup));
    }
    return gputopk_submit_search(client->connection, request->collection,
                                 memory + setup->depth * output_bytes(setup) + input * setup->bytes,
                                 queries->dtype, setup->queries, (int64_t)queries->n, request->k, &options,
                                 slot);
}

static bool is_part_of(const gputopk_matches *part, const gputopk_matches *whole, int64_t first_query)
{
    size_t entries = (size_t)(part->queries * part->k);
    const void *scores =
        whole->scores + first_query * whole->k; /* the same bytes, not only the same numbers */
    return part->k == whole->k &&
           memcmp(part->counts, whole->counts + first_query, (size_t)part->queries * sizeof *part->counts) ==
               0 &&
           memcmp(part->ids, whole->ids + first_query * whole->k, entries * sizeof *part->ids) == 0 &&
           memcmp((const void *)part->scores, scores, entries * sizeof *part->scores) == 0;
}

static gputopk_status check(struct bench_client *client, unsigned input, unsigned slot,
                            gputopk_result *result, struct failure *failure)
{
    (void)slot;
    const struct search_load *load = client->setup->request;
    const gputopk_matches *matches = gputopk_result_matches(result);
    client->tally.on_gpu += matches->backend == GPUTOPK_BACKEND_GPU;
    if (!is_part_of(matches, gputopk_result_matches(load->answer), input * matches->queries)) {
        if (gputopk_result_version(result) == gputopk_result_version(load->answer)) {
            return bench_wrong_reply(failure);
        }
        client->tally.changed++;
    }
    return bench_check_transport(client->setup, matches->transport, failure);
}

static void describe(const void *request, bool json)
{
    const struct search_load *load = request;
    printf(json ? "\"collection\": \"%s\", \"batch\": %" PRId64 ", \"k\": %" PRId64 ", "
                : "search %s, batch %" PRId64 ", k %" PRId64 ", ",
           load->request.collection, load->bench.setup.queries, load->request.k);
}

static const struct bench_method method = {open_client, .submit = submit, .check = check,
                                           .describe = describe};

/* ---- The command ---- */

#define AT(name) .member = MEMBER(struct search_load, name)

static bool parse_transport(const struct flag_use *use)
{
    return (strcmp(use->text, "cuda") != 0 && bench_parse_transport(use)) ||
           flag_must_be(use, "inline or shared");
}

static const struct flag batch_flags[] = {
    {"batch", "N", "the queries in a request", flag_count, AT(bench.setup.queries), .min = 1,
     .max = MAX_BATCH, .fallback = "1"},
    {"transport", "NAME", "inline, or shared for queries and results (default: shared, or inline over TCP)",
     parse_transport, AT(bench.setup.transport)},
    {0},
};

static bool make_queries(struct search_load *load, const struct description *description)
{
    struct array *queries = &load->request.queries.sheet.array;
    *queries = (struct array){.dtype = GPUTOPK_FLOAT32,
                              .rows = (size_t)MAX(LEAST_RANDOM_QUERIES, 2 * load->bench.setup.queries),
                              .n = (size_t)description->dimension};
    queries->count = queries->rows * queries->n;
    if (!bench_fits_in_memory((double)queries->count * sizeof(float), "the queries of that --batch")) {
        return false;
    }
    struct failure failure;
    if (!array_allocate(queries, &failure)) {
        return COMPLAIN(NULL, "%s", failure.text);
    }
    bench_data_fill(queries->storage, queries->count, queries->dtype, 0);
    return true;
}

static bool read_queries(struct search_load *load, const struct description *description)
{
    struct search_request *request = &load->request;
    const struct array *queries = &request->queries.sheet.array;
    return vectors_load(load->path, &request->dialect, &request->queries) &&
           description_check_dimension(description, load->path, queries->n) &&
           (queries->rows >= (size_t)load->bench.setup.queries ||
            COMPLAIN(file_name(load->path), "has %zu queries, which is fewer than a --batch", queries->rows));
}

static bool learn_answer(struct search_load *load)
{
    struct search_request *request = &load->request;
    gputopk_client *client = connection_open(&load->bench.connection);
    struct description description;
    bool learnt = client && description_require(client, request->collection, &description) &&
                  (load->path ? read_queries : make_queries)(load, &description) &&
                  search_request_build(request) && search_request_run(request, client, &load->answer);
    gputopk_close(client);
    return learnt;
}

static bool run(struct search_load *load)
{
    if (!learn_answer(load)) {
        return false;
    }
    const struct array *queries = &load->request.queries.sheet.array;
    size_t width = gputopk_dtype_size(queries->dtype);
    struct bench_setup *setup = &load->bench.setup;
    setup->method = &method;
    setup->request = load;
    setup->bytes = (size_t)setup->queries * queries->n * width;
    setup->backend = load->request.options.backend;
    unsigned copies = setup->transport == GPUTOPK_TRANSPORT_INLINE ? 1 : setup->clients;
    return bench_fits_in_memory((double)(queries->count * width) * copies, "the queries of all --clients") &&
           bench_run(&load->bench);
}

int bench_search_main(int argc, char **argv)
{
    const struct flag_group groups[] = {
        {"Each request", batch_flags, 0},
        {"The search", search_request_flags, offsetof(struct search_load, request)},
        {"The load", bench_load_flags, offsetof(struct search_load, bench)},
        {"Input", vectors_flags, offsetof(struct search_load, request.dialect)},
        {"Text tables", dialect_flags, offsetof(struct search_load, request.dialect)},
        {"Daemon", connection_flags, offsetof(struct search_load, bench.connection)},
        {0}};
    const struct command command = {
        .name = "gpu-topk bench search",
        .introduction =
            "Usage: gpu-topk bench search COLLECTION [QUERIES] [OPTION]...\n"
            "Load a running gpu-topkd with searches, and report throughput and latency. The queries are the\n"
            "rows of a file, or else random. It first asks for all of them at once, and every reply must\n"
            "agree with that answer, unless the collection has been written to since. Ctrl-C ends the run\n"
            "early, with a report.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk bench search docs --clients 256\n"
                      "  gpu-topk bench search docs queries.npy --batch 128 -k 100 --json\n",
        .more_operands = 1,
    };
    struct search_load load = {.bench = bench_defaults()};
    const char *operands[2] = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &load, operands, &status)) {
        return status;
    }
    if (!operands[0]) {
        return command_refuse(&command, "name a collection");
    }
    load.request.collection = operands[0];
    load.path = operands[1];
    bool done = run(&load);
    gputopk_result_free(load.answer);
    search_request_free(&load.request);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
