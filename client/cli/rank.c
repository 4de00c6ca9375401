/* The main command and `sample`: load the input, ask the daemon, print the winners. */
#include "client/cli/command.h"
#include "client/cli/print.h"
#include "client/cli/report.h"

#include <stdlib.h>

static gputopk_sample_options sample_options(const struct settings *settings, const struct query *query)
{
    const gputopk_options *shared = &query->options;
    gputopk_sample_options options = settings->draw;
    options.k = query->k;
    options.ks = shared->ks;
    options.row_stride = shared->row_stride;
    options.mask = shared->mask;
    options.mask_per_row = shared->mask_per_row;
    options.tie_break = shared->tie_break;
    options.index_dtype = shared->index_dtype;
    options.logsumexp = shared->logsumexp;
    options.backend = shared->backend;
    options.timeout_ms = shared->timeout_ms;
    return options;
}

static gputopk_status call(gputopk_client *client, const struct settings *settings, const struct query *query,
                           gputopk_result **result)
{
    const struct array *array = &query->input.sheet.array;
    size_t size = array->count * gputopk_dtype_size(array->dtype);
    void *buffer = connection_share(client, size);
    const void *data = buffer ? memcpy(buffer, array->data, size) : array->data;
    int64_t rows = (int64_t)query->rows;
    int64_t n = (int64_t)query->n;
    if (!settings->is_sample) {
        return gputopk_topk(client, data, array->dtype, rows, n, query->k, &query->options, result);
    }
    const gputopk_sample_options options = sample_options(settings, query);
    return gputopk_sample(client, data, array->dtype, rows, n, &options, result);
}

static bool ask(const struct settings *settings, const struct query *query, gputopk_result **result)
{
    gputopk_client *client = connection_open(&settings->connection);
    bool answered = client && connection_check(call(client, settings, query, result));
    gputopk_close(client);
    return answered;
}

static int run(const struct settings *settings)
{
    struct query query;
    gputopk_result *result = NULL;
    bool done = query_build(settings, &query) && ask(settings, &query, &result) &&
                report_print(settings, &query, result) && print_flush();
    gputopk_result_free(result);
    query_free(&query);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int rank_main(int argc, char **argv)
{
    struct settings settings;
    int status = 0;
    return settings_parse(argc, argv, &settings, &status) ? run(&settings) : status;
}

int sample_main(int argc, char **argv)
{
    struct settings settings;
    int status = 0;
    return settings_parse_sample(argc, argv, &settings, &status) ? run(&settings) : status;
}
