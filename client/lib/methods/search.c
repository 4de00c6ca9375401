#include "client/lib/deadline.h"
#include "client/lib/methods/replies.h"
#include "client/lib/options.h"
#include "client/lib/pipeline.h"
#include "client/lib/result.h"
#include "client/lib/sized.h"

#include <inttypes.h>

/* A wake-up is a noticeable share of a search that a GPU answers within this time, so we poll for the reply
 * to one that follows such a search. A busy daemon answers later, and its clients then leave it the cores. */
#define QUICK_SEARCH_US 1500

/* The most that these take in a request's text. */
#define INTEGER_TEXT 9
#define BIN_HEAD_TEXT 5
#define CONDITION_TEXT (COLLECTION_MAX_NAME + 32)

enum { QUERIES, ALLOW, EXCLUDE, EXCLUDE_OFFSETS, IDS, SCORES, ARRAYS };

struct search_arguments {
    const char *collection;
    const void *queries;
    uint32_t dtype;
    int64_t count;
    int64_t dimension;
    int64_t k;
    const gputopk_search_options *given;
    size_t given_size;

    /* From prepare() on. */
    struct collection_name name;
    gputopk_search_options options;
    struct array arrays[ARRAYS];
    int64_t posted_ns;
};

static const struct sized_type options_type = {"options", SIZE_THROUGH(gputopk_search_options, scores),
                                               sizeof(gputopk_search_options)};

static const struct field fields[] = {
    {OPTION(gputopk_search_options, tie_break, NAME), .names = NAMES_TIE_BREAK},
    {OPTION(gputopk_search_options, threshold, NUMBER)},
    {OPTION(gputopk_search_options, backend, NAME), .names = NAMES_BACKEND},
    {OPTION(gputopk_search_options, timeout_ms, NATURAL)},
};

static const struct schema schema = {fields, .count = sizeof fields / sizeof fields[0]};

static gputopk_status check(struct search_arguments *search, struct failure *failure)
{
    const gputopk_search_options *options = &search->options;
    if (option_copy_name("collection", search->collection, &search->name, failure) ||
        sized_copy(&options_type, &search->options, search->given, search->given_size, failure) ||
        options_check(&schema, options, failure) ||
        option_check_constant("dtype", NAMES_DTYPE, search->dtype, failure) ||
        option_check_count("count", search->count, failure) ||
        option_check_count("dimension", search->dimension, failure) ||
        option_check_count("k", search->k, failure) ||
        option_check_count("allow_count", options->allow_count, failure) ||
        option_check_count("exclude_count", options->exclude_count, failure)) {
        return failure->status;
    }
    return option_check_attribute_count("where", options->where, options->where_count, failure);
}

static gputopk_status measure(struct search_arguments *search, struct failure *failure)
{
    const gputopk_search_options *options = &search->options;
    struct array *arrays = search->arrays;
    arrays[QUERIES] = (struct array){"queries", search->queries, .reach = REACH_HOST};
    arrays[ALLOW] = (struct array){"allow", .address = options->allow};
    arrays[EXCLUDE] = (struct array){"exclude", .address = options->exclude};
    arrays[EXCLUDE_OFFSETS] = (struct array){"exclude_offsets", .address = options->exclude_offsets};
    arrays[IDS] = (struct array){"ids", options->ids, .reach = REACH_HOST, .is_output = true};
    arrays[SCORES] = (struct array){"scores", options->scores, .reach = REACH_HOST, .is_output = true};
    if (array_measure(&arrays[IDS], search->count, options->ids ? search->k : 0, 0, sizeof(int64_t),
                      failure) ||
        array_measure(&arrays[SCORES], search->count, options->scores ? search->k : 0, 0, sizeof(float),
                      failure) ||
        array_measure(&arrays[QUERIES], search->count, search->dimension, 0,
                      gputopk_dtype_size(search->dtype), failure) ||
        array_measure(&arrays[ALLOW], options->allow_count, 1, 0, sizeof(int64_t), failure) ||
        array_measure(&arrays[EXCLUDE], options->exclude_count, 1, 0, sizeof(int64_t), failure) ||
        (options->exclude_offsets &&
         array_measure(&arrays[EXCLUDE_OFFSETS], search->count, 1, 1, sizeof(int64_t), failure))) {
        return failure->status;
    }
    gputopk_status status = GPUTOPK_OK;
    for (size_t i = 0; i < ARRAYS && status == GPUTOPK_OK; i++) {
        status = array_require(&arrays[i], failure);
    }
    return status;
}

static gputopk_status reserve_conditions(struct call *call, const gputopk_search_options *options,
                                         struct failure *failure)
{
    for (uint32_t i = 0; i < options->where_count; i++) {
        const gputopk_condition *condition = &options->where[i];
        if (option_copy_name("where", condition->attribute, &(struct collection_name){{0}}, failure) ||
            option_check_count("value_count", condition->value_count, failure) ||
            array_require(&(struct array){"values", condition->values, .size = condition->value_count > 0},
                          failure)) {
            return failure->status;
        }
        if (condition->value_count > PROTO_MAX_PLAIN_NUMBERS) {
            return failure_set(failure, GPUTOPK_TOO_LARGE,
                               "value_count: must be at most %" PRIu32 ", got %" PRId64,
                               PROTO_MAX_PLAIN_NUMBERS, condition->value_count);
        }
        call->extra_text += CONDITION_TEXT + (size_t)condition->value_count * INTEGER_TEXT;
    }
    return GPUTOPK_OK;
}

/* Lists for each query are copied into the text, since there may be more of them than a request has
 * fragments. */
static gputopk_status reserve_exclusions(struct call *call, const struct search_arguments *search,
                                         struct failure *failure)
{
    const int64_t *offsets = search->arrays[EXCLUDE_OFFSETS].host;
    if (!offsets) {
        return GPUTOPK_OK;
    }
    if (option_check_offsets("exclude_offsets", offsets, search->count, failure)) {
        return failure->status;
    }
    if (offsets[search->count] != search->options.exclude_count) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "exclude_offsets: must end at exclude_count (%" PRId64 "), got %" PRId64,
                           search->options.exclude_count, offsets[search->count]);
    }
    call->extra_text += (size_t)search->count * BIN_HEAD_TEXT + search->arrays[EXCLUDE].size;
    return GPUTOPK_OK;
}

static gputopk_status prepare(struct call *call, struct failure *failure)
{
    struct search_arguments *search = call->arguments;
    call->arrays = search->arrays;
    call->array_count = ARRAYS;
    if (check(search, failure) || measure(search, failure) || call_hold(call, 0, ARRAYS, failure) ||
        reserve_conditions(call, &search->options, failure)) {
        return failure->status;
    }
    return reserve_exclusions(call, search, failure);
}

static void encode_condition(struct writer *writer, const gputopk_condition *condition)
{
    msgpack_packer *packer = &writer->packer;
    writer_string(writer, condition->attribute);
    if (condition->values) {
        msgpack_pack_array(packer, (size_t)condition->value_count);
        for (int64_t i = 0; i < condition->value_count; i++) {
            msgpack_pack_int64(packer, condition->values[i]);
        }
        return;
    }
    msgpack_pack_map(packer, 2);
    writer_string(writer, "min");
    msgpack_pack_int64(packer, condition->min);
    writer_string(writer, "max");
    msgpack_pack_int64(packer, condition->max);
}

static void encode_exclusions(const struct search_arguments *search, struct writer *writer)
{
    const int64_t *offsets = search->arrays[EXCLUDE_OFFSETS].host;
    if (!offsets) {
        encode_array(writer, &search->arrays[EXCLUDE]);
        return;
    }
    const int64_t *ids = search->arrays[EXCLUDE].host;
    msgpack_pack_array(&writer->packer, (size_t)search->count);
    for (int64_t query = 0; query < search->count; query++) {
        size_t size = (size_t)(offsets[query + 1] - offsets[query]) * sizeof *ids;
        msgpack_pack_bin_with_body(&writer->packer, ids + offsets[query], size);
    }
}

static void encode(const void *arguments, struct outgoing *request)
{
    const struct search_arguments *search = arguments;
    const gputopk_search_options *options = &search->options;
    writer_string(encode_field(request, "collection"), search->name.text);
    writer_string(encode_field(request, "dtype"), name_of(NAMES_DTYPE, search->dtype));
    msgpack_pack_int64(&encode_field(request, "k")->packer, search->k);
    encode_options(request, &schema, options);
    if (options->where_count > 0) {
        struct writer *writer = encode_field(request, "where");
        msgpack_pack_map(&writer->packer, options->where_count);
        for (uint32_t i = 0; i < options->where_count; i++) {
            encode_condition(writer, &options->where[i]);
        }
    }
    if (options->allow) {
        encode_array(encode_field(request, "allow"), &search->arrays[ALLOW]);
    }
    if (options->exclude_count > 0) {
        encode_exclusions(search, encode_field(request, "exclude"));
    }
    encode_outputs(request, &search->arrays[IDS], 2);
    encode_array(encode_field(request, "queries"), &search->arrays[QUERIES]);
}

static int64_t spin_us(struct call *call)
{
    struct search_arguments *search = call->arguments;
    search->posted_ns = deadline_now();
    return call->client->last_search_was_quick ? QUICK_SEARCH_US : 0;
}

static gputopk_status read_result(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    const struct search_arguments *search = call->arguments;
    gputopk_status status =
        replies_read_matches(bytes, search->count, search->k, &search->arrays[IDS], &call->result, failure);
    if (status == GPUTOPK_OK) {
        gputopk_matches *matches = &result_of(call->result)->matches;
        matches->transport = array_transport(&search->arrays[QUERIES]);
        call->client->last_search_was_quick = matches->backend == GPUTOPK_BACKEND_GPU &&
                                              deadline_now() - search->posted_ns < QUICK_SEARCH_US * 1000;
    }
    return status;
}

static const struct call_method method = {
    {"search", .may_repeat = true, read_result}, sizeof(struct search_arguments), prepare, encode, spin_us};

gputopk_status gputopk_search_sized(gputopk_client *client, const char *collection, const void *queries,
                                    gputopk_dtype dtype, int64_t count, int64_t dimension, int64_t k,
                                    const gputopk_search_options *options, size_t options_size,
                                    gputopk_result **result)
{
    struct search_arguments search = {collection, queries, dtype,   count,
                                      dimension,  k,       options, .given_size = options_size};
    return pipeline_call(client, &method, &search, result);
}

gputopk_status gputopk_submit_search_sized(gputopk_client *client, const char *collection,
                                           const void *queries, gputopk_dtype dtype, int64_t count,
                                           int64_t dimension, int64_t k,
                                           const gputopk_search_options *options, size_t options_size,
                                           uint64_t tag)
{
    const struct search_arguments search = {collection, queries, dtype,   count,
                                            dimension,  k,       options, .given_size = options_size};
    return pipeline_submit(client, &method, &search, tag);
}
