#include "client/cli/collection/request.h"

#include "client/cli/connection.h"
#include "client/cli/field_flags.h"
#include "client/cli/npy_writer.h"
#include "client/cli/print.h"

#include <stdlib.h>

#define AT(name) .member = MEMBER(struct search_request, name)

const struct flag search_request_flags[] = {
    {"k", "K", "how many vectors to find for each query", flag_count, AT(k), .fallback = "10", .letter = 'k'},
    {"where", "NAME=VALUES",
     "only vectors whose attribute is in this LIST, or in the range MIN..MAX, of which either end may be "
     "left "
     "out; give it for each attribute to test",
     attribute_flag, AT(where)},
    {"allow", "LIST", "only these ids may win", flag_text, AT(allow_list)},
    {"exclude", "LIST", "these ids may not", flag_text, AT(exclude_list)},
    {"threshold", "NUMBER", "only scores at least as good may win", field_flags_number,
     AT(options.threshold)},
    {"tie-break", "RULE", "between ids: prefer_smaller_index (default), prefer_larger_index or unspecified",
     flag_name, AT(options.tie_break), .names = NAMES_TIE_BREAK},
    {"backend", "NAME", "auto (default), gpu or cpu", flag_name, AT(options.backend), .names = NAMES_BACKEND},
    {"save-ids", "FILE", "write the winners' ids to this .npy file, with -1 after a short row", flag_text,
     AT(ids_path)},
    {"save-scores", "FILE", "and their scores to this one", flag_text, AT(scores_path)},
    {0},
};

static bool read_range(const char *text, gputopk_condition *condition)
{
    condition->min = INT64_MIN;
    condition->max = INT64_MAX;
    const char *dots = strstr(text, "..");
    const char *first = text;
    const char *last = dots + strlen("..");
    bool valid = (first == dots || flags_take_integer(&first, &condition->min)) && first == dots &&
                 (!*last || flags_take_integer(&last, &condition->max)) && !*last;
    return valid || COMPLAIN("--where", "a range is MIN..MAX, MIN.. or ..MAX, of integers; got %s",
                             QUOTED(span_of(text)));
}

static bool read_condition(struct search_request *request, uint32_t i)
{
    gputopk_condition *condition = &request->conditions[i];
    const char *text = request->where.texts[i];
    condition->attribute = request->where.names[i].text;
    if (text[0] != '@' && strstr(text, "..")) {
        return read_range(text, condition);
    }
    bool read = integers_parse_set("--where", text, &request->values[i]);
    condition->values = request->values[i].items;
    condition->value_count = (int64_t)request->values[i].count;
    return read;
}

bool search_request_build(struct search_request *request)
{
    bool built =
        (!request->allow_list || integers_parse_set("--allow", request->allow_list, &request->allow)) &&
        (!request->exclude_list || integers_parse_set("--exclude", request->exclude_list, &request->exclude));
    for (uint32_t i = 0; built && i < request->where.count; i++) {
        built = read_condition(request, i);
    }
    gputopk_search_options *options = &request->options;
    options->where = request->conditions;
    options->where_count = request->where.count;
    options->allow = request->allow.items;
    options->allow_count = (int64_t)request->allow.count;
    options->exclude = request->exclude.items;
    options->exclude_count = (int64_t)request->exclude.count;
    return built;
}

static bool save(const struct search_request *request, const gputopk_matches *matches)
{
    struct npy_writer files[] = {{request->ids_path, GPUTOPK_INT64, .columns = matches->k},
                                 {request->scores_path, GPUTOPK_FLOAT32, .columns = matches->k}};
    bool saved = npy_writer_open(&files[0]) && npy_writer_add(&files[0], matches->ids, matches->queries) &&
                 npy_writer_open(&files[1]) && npy_writer_add(&files[1], matches->scores, matches->queries) &&
                 npy_writers_publish(files, 2);
    npy_writer_free(&files[0]);
    npy_writer_free(&files[1]);
    return saved;
}

bool search_request_run(const struct search_request *request, gputopk_client *client, gputopk_result **result)
{
    const struct array *queries = &request->queries.sheet.array;
    return connection_check(gputopk_search(client, request->collection, queries->data, queries->dtype,
                                           (int64_t)queries->rows, (int64_t)queries->n, request->k,
                                           &request->options, result)) &&
           save(request, gputopk_result_matches(*result));
}

void search_request_free(struct search_request *request)
{
    numbers_free(&request->queries);
    free(request->allow.items);
    free(request->exclude.items);
    for (uint32_t i = 0; i < request->where.count; i++) {
        free(request->values[i].items);
    }
}
