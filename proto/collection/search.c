/* The request of search. */
#include "proto/collection/reader.h"

#include <inttypes.h>
#include <math.h>

enum {
    COLLECTION,
    QUERIES,
    DTYPE,
    K,
    WHERE,
    ALLOW,
    EXCLUDE,
    TIE_BREAK,
    THRESHOLD,
    BACKEND,
    TIMEOUT_MS,
    FIELDS
};

#define SCALAR(what, member) .kind = SCALAR_##what, .decoded = MEMBER(struct search_request, member)

static const struct field fields[FIELDS] = {
    [COLLECTION] = FIELD("collection"),
    [QUERIES] = FIELD("queries"),
    [DTYPE] = {VECTORS_DTYPE(struct search_request, queries.dtype)},
    [K] = FIELD("k"),
    [WHERE] = FIELD("where"),
    [ALLOW] = FIELD("allow"),
    [EXCLUDE] = FIELD("exclude"),
    [TIE_BREAK] = {NAMED("tie_break"), SCALAR(NAME, tie_break), .names = NAMES_TIE_BREAK},
    [THRESHOLD] = FIELD("threshold"),
    [BACKEND] = {NAMED("backend"), SCALAR(NAME, backend), .names = NAMES_BACKEND},
    [TIMEOUT_MS] = {NAMED("timeout_ms"), SCALAR(NATURAL, timeout_ms)},
};

static bool read_threshold(const struct value *value, struct search_request *request, struct failure *failure)
{
    request->threshold = token_is_number(value->token) ? token_to_float(value->token) : NAN;
    return !isnan(request->threshold) || value_refuse(value, "threshold", "a number other than NaN", failure);
}

bool search_decode(const struct message *message, void *workspace, struct search_request *request,
                   struct failure *failure)
{
    static const struct schema schema = {fields, FIELDS, .is_flat = false};
    static const struct reference_names names = {REFERENCE_NAMES("queries")};
    struct reader reader = {message, workspace, failure};
    struct value values[FIELDS];
    memset(request, 0, offsetof(struct search_request, conditions));
    request->threshold = NAN;
    return read_fields(&reader, "search", &schema, values, request, &request->collection) &&
           value_read_natural(&values[K], "k", &request->k, failure) &&
           (!value_is_present(&values[THRESHOLD]) || read_threshold(&values[THRESHOLD], request, failure)) &&
           read_vectors(&reader, &values[QUERIES], &names, &request->queries) &&
           (!value_is_present(&values[WHERE]) || read_where(&reader, &values[WHERE], request)) &&
           (!value_is_present(&values[ALLOW]) || read_allow(&reader, &values[ALLOW], request)) &&
           (!value_is_present(&values[EXCLUDE]) || read_exclude(&reader, &values[EXCLUDE], request));
}

bool search_fit(struct search_request *request, const struct collection_settings *settings,
                struct failure *failure)
{
    if (!vectors_fit(&request->queries, settings->dimension, failure)) {
        return false;
    }
    if (request->each_excluded && request->each_count != (size_t)request->queries.count) {
        return REFUSE(failure,
                      "exclude: must be one list of ids, or one for each of the %" PRId64 " queries, got %zu",
                      request->queries.count, request->each_count);
    }
    for (struct condition *condition = request->conditions;
         condition < request->conditions + request->condition_count; condition++) {
        uint32_t place = 0;
        if (*condition->attribute.text) {
            if (!find_attribute(settings, "where", &condition->attribute, &place, failure)) {
                return false;
            }
            condition->column = place + 1;
        }
    }
    return true;
}
