/* `gpu-topk search`: the best vectors of a collection for each query in a file. */
#include "client/cli/collection/description.h"
#include "client/cli/collection/request.h"
#include "client/cli/collection/vectors.h"
#include "client/cli/connection.h"
#include "client/cli/dialect_flags.h"
#include "client/cli/input/element.h"
#include "client/cli/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

struct search {
    const char *path;
    struct connection_settings connection;
    struct search_request request;
    uint32_t json;
    const char *labels_path;
    const char *row_labels_path;

    struct lines labels;
    struct lines row_labels;
};

#define AT(name) .member = MEMBER(struct search, name)

static const struct flag output_flags[] = {
    {"json", NULL, "print JSON in place of a table", flag_switch, AT(json)},
    {"labels", "FILE", "a line of text for each id from 0 on, to print beside the winners", flag_text,
     AT(labels_path)},
    {"row-labels", "FILE", "a line of text for each query", flag_text, AT(row_labels_path)},
    {0},
};

/* One query's winners. */
struct row {
    int64_t number;
    struct span label; /* its text is NULL if there is none */
    const int64_t *ids;
    const float *scores;
    size_t count;
};

static struct row row_of(const struct search *search, const gputopk_matches *matches, int64_t query)
{
    struct span label = search->row_labels.items
                            ? search->row_labels.items[query]
                            : sheet_row_name(&search->request.queries.sheet, (size_t)query);
    return (struct row){query, label, matches->ids + query * matches->k, matches->scores + query * matches->k,
                        (size_t)matches->counts[query]};
}

static bool check_labels(const struct search *search, struct row row)
{
    for (size_t i = 0; search->labels.items && i < row.count; i++) {
        if ((uint64_t)row.ids[i] >= search->labels.count) {
            return COMPLAIN(file_name(search->labels_path), "has %zu lines, and so none for the id %" PRId64,
                            search->labels.count, row.ids[i]);
        }
    }
    return true;
}

static struct element_text format_score(struct row row, size_t i)
{
    return element_format(element_get(row.scores, GPUTOPK_FLOAT32, i), GPUTOPK_FLOAT32);
}

static void print_table(const struct search *search, struct row row)
{
    if (row.label.text || search->request.queries.sheet.array.rows > 1) {
        printf("%squery %" PRId64 "%s", row.number ? "\n" : "", row.number, row.label.size ? ": " : "");
        print_text(stdout, row.label);
        putchar('\n');
    }
    int id_width = (int)strlen("id");
    int score_width = (int)strlen("score");
    for (size_t i = 0; i < row.count; i++) {
        id_width = MAX(id_width, snprintf(NULL, 0, "%" PRId64, row.ids[i]));
        score_width = MAX(score_width, (int)strlen(format_score(row, i).text));
    }
    printf("%*s  %*s%s\n", id_width, "id", score_width, "score", search->labels.items ? "  label" : "");
    for (size_t i = 0; i < row.count; i++) {
        printf("%*" PRId64 "  %*s", id_width, row.ids[i], score_width, format_score(row, i).text);
        if (search->labels.items) {
            fputs("  ", stdout);
            print_text(stdout, search->labels.items[row.ids[i]]);
        }
        putchar('\n');
    }
}

static void print_json_row(const struct search *search, struct row row)
{
    fputs(row.number ? ",\n  {" : "\n  {", stdout);
    if (row.label.text) {
        fputs("\"label\": ", stdout);
        print_json_text(row.label);
        fputs(", ", stdout);
    }
    fputs("\"ids\": [", stdout);
    for (size_t i = 0; i < row.count; i++) {
        printf("%s%" PRId64, i ? ", " : "", row.ids[i]);
    }
    fputs("], \"scores\": [", stdout);
    for (size_t i = 0; i < row.count; i++) {
        fputs(i ? ", " : "", stdout);
        print_json_number(element_get(row.scores, GPUTOPK_FLOAT32, i), GPUTOPK_FLOAT32);
    }
    fputs(search->labels.items ? "], \"labels\": [" : "", stdout);
    for (size_t i = 0; search->labels.items && i < row.count; i++) {
        fputs(i ? ", " : "", stdout);
        print_json_text(search->labels.items[row.ids[i]]);
    }
    fputs("]}", stdout);
}

static bool report(const struct search *search, const gputopk_result *result)
{
    const gputopk_matches *matches = gputopk_result_matches(result);
    for (int64_t query = 0; query < matches->queries; query++) {
        if (!check_labels(search, row_of(search, matches, query))) {
            return false;
        }
    }
    if (search->json) {
        printf("{\"backend\": \"%s\", \"version\": %" PRId64 ", \"rows\": [",
               name_of(NAMES_BACKEND, matches->backend), gputopk_result_version(result));
    } else if (search->request.ids_path || search->request.scores_path) {
        return true;
    }
    for (int64_t query = 0; query < matches->queries; query++) {
        (search->json ? print_json_row : print_table)(search, row_of(search, matches, query));
    }
    fputs(search->json ? "\n]}\n" : "", stdout);
    return print_flush();
}

/* A header, or a text with a line break in it, would give later ids the wrong labels. */
static void note_label_count(const struct search *search, int64_t vectors)
{
    size_t count = search->labels.count;
    while (count > (size_t)vectors && search->labels.items[count - 1].size == 0) {
        count--;
    }
    if (search->labels.items && count != (size_t)vectors) {
        print_message(file_name(search->labels_path),
                      "note: it has %zu lines for %" PRId64 " vectors; its first line labels the id 0", count,
                      vectors);
    }
}

static bool read_files(struct search *search)
{
    struct search_request *request = &search->request;
    const char *encoding = request->dialect.encoding;
    return vectors_load(search->path, &request->dialect, &request->queries) &&
           search_request_build(request) &&
           labels_load(search->labels_path, encoding, ANY_LINE_COUNT, NULL, &search->labels) &&
           labels_load(search->row_labels_path, encoding, request->queries.sheet.array.rows, "queries",
                       &search->row_labels);
}

static bool run(struct search *search)
{
    struct search_request *request = &search->request;
    gputopk_client *client = read_files(search) ? connection_open(&search->connection) : NULL;
    struct description description;
    gputopk_result *result = NULL;
    bool done = client && description_require(client, request->collection, &description) &&
                description_check_dimension(&description, search->path, request->queries.sheet.array.n) &&
                search_request_run(request, client, &result) && report(search, result);
    if (done) {
        note_label_count(search, description.count);
    }
    gputopk_result_free(result);
    gputopk_close(client);
    search_request_free(request);
    lines_free(&search->labels);
    lines_free(&search->row_labels);
    return done;
}

int search_main(int argc, char **argv)
{
    const struct flag_group groups[] = {
        {"The search", search_request_flags, offsetof(struct search, request)},
        {"Output", output_flags, 0},
        {"Input", vectors_flags, offsetof(struct search, request.dialect)},
        {"Text tables", dialect_flags, offsetof(struct search, request.dialect)},
        {"Daemon", connection_flags, offsetof(struct search, connection)},
        {0}};
    const struct command command = {
        .name = "gpu-topk search",
        .introduction =
            "Usage: gpu-topk search COLLECTION [QUERIES] [OPTION]...\n"
            "Print the K best vectors of COLLECTION for each row of QUERIES.\n"
            "\n"
            "QUERIES is a .npy array or a text table. Without it, or with -, it reads standard input. A\n"
            "LIST is integers with commas between them, or @FILE. No table is printed if the answer is\n"
            "saved.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk search docs queries.npy -k 3 --labels sentences.txt\n"
                      "  gpu-topk search news queries.npy --where month=3..5 --save-ids found.npy\n",
        .more_operands = 1,
    };
    struct search search = {0};
    const char *operands[2] = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &search, operands, &status)) {
        return status;
    }
    if (!operands[0] || (!operands[1] && isatty(STDIN_FILENO))) {
        return command_refuse(&command, "name a collection and a file of queries, or pipe those in");
    }
    search.request.collection = operands[0];
    search.request.options.timeout_ms = search.connection.config.timeout_ms;
    search.path = operands[1] ? operands[1] : "-";
    return run(&search) ? EXIT_SUCCESS : EXIT_FAILURE;
}
