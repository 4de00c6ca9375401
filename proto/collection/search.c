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
    OUT,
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
    [OUT] = FIELD("out"),
};

static const struct reference_names slots[SEARCH_SLOTS] = {
    [SEARCH_QUERIES] = {REFERENCE_NAMES("queries")},
    [SEARCH_OUT_IDS] = {REFERENCE_NAMES("out.ids")},
    [SEARCH_OUT_SCORES] = {REFERENCE_NAMES("out.scores")},
};

static bool read_out(const struct reader *reader, const struct value *out, struct search_request *request)
{
    static const struct field arrays[] = {FIELD("ids"), FIELD("scores")};
    static const struct schema schema = {arrays, 2, .is_flat = false};
    if (out->token.kind != TOKEN_MAP) {
        return value_refuse(out, "out", "a map {ids, scores} of references", reader->failure);
    }
    if (request->queries.form != VECTORS_BYTES) {
        return REFUSE(reader->failure, "out: must be left out where queries is a list");
    }
    struct value values[2];
    bool is_read = value_read_fields(reader->message, out, "out", &schema, values, reader->failure);
    for (size_t i = 0; is_read && i < 2; i++) {
        is_read = !value_is_present(&values[i]) ||
                  reference_read(reader->message, &values[i], &slots[SEARCH_OUT_IDS + i],
                                 i ? sizeof(float) : sizeof(int64_t),
                                 &request->references[SEARCH_OUT_IDS + i], reader->failure);
    }
    return is_read;
}

static bool read_queries(struct reader *reader, const struct value *value, struct search_request *request)
{
    bool is_read = read_vectors(reader, value, &slots[SEARCH_QUERIES], &request->queries);
    request->references[SEARCH_QUERIES] = request->queries.reference;
    return is_read;
}

static bool read_threshold(const struct value *value, struct search_request *request, struct failure *failure)
{
    request->threshold = token_is_number(value->token) ? token_to_float(value->token) : NAN;
    return !isnan(request->threshold) || value_refuse(value, "threshold", "a number other than NaN", failure);
}

bool search_decode(const struct message *message, void *workspace, struct search_request *request,
                   struct failure *failure)
{
    static const struct schema schema = {fields, FIELDS, .is_flat = false};
    struct reader reader = {message, workspace, failure};
    struct value values[FIELDS];
    memset(request, 0, offsetof(struct search_request, conditions));
    request->threshold = NAN;
    return read_fields(&reader, "search", &schema, values, request, &request->collection) &&
           value_read_natural(&values[K], "k", &request->k, failure) &&
           (!value_is_present(&values[THRESHOLD]) || read_threshold(&values[THRESHOLD], request, failure)) &&
           read_queries(&reader, &values[QUERIES], request) &&
           (!value_is_present(&values[OUT]) || read_out(&reader, &values[OUT], request)) &&
           (!value_is_present(&values[WHERE]) || read_where(&reader, &values[WHERE], request)) &&
           (!value_is_present(&values[ALLOW]) || read_allow(&reader, &values[ALLOW], request)) &&
           (!value_is_present(&values[EXCLUDE]) || read_exclude(&reader, &values[EXCLUDE], request));
}

static bool bind_out(struct search_request *request, const struct region_view *regions, enum search_slot slot,
                     struct failure *failure)
{
    const struct reference *out = &request->references[slot];
    if (!reference_check_bounds(out, slots[slot].name, &regions[slot], failure)) {
        return false;
    }
    if (regions[slot].device != TOPK_HOST) {
        return REFUSE(failure, "%s: must lie in host memory", slots[slot].name);
    }
    for (enum search_slot other = 0; other < slot; other++) {
        if (references_overlap(out, &regions[slot], &request->references[other], &regions[other])) {
            return REFUSE(failure, "%s: must not overlap %s", slots[slot].name, slots[other].name);
        }
    }
    request->out[slot] = (uint8_t *)regions[slot].base + out->offset;
    return true;
}

bool search_bind(struct search_request *request, const struct region_view regions[SEARCH_SLOTS],
                 struct failure *failure)
{
    bool is_bound = !request->queries.reference.present || vectors_bind(&request->queries, regions, failure);
    for (enum search_slot slot = SEARCH_OUT_IDS; is_bound && slot < SEARCH_SLOTS; slot++) {
        is_bound = !request->references[slot].present || bind_out(request, regions, slot, failure);
    }
    return is_bound;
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
