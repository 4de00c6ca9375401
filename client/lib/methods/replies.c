#include "client/lib/methods/replies.h"

#include "client/lib/result.h"
#include "proto/collection/settings.h"

#include <inttypes.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Finds the entries with these keys. The first `array_count` of them are arrays. */
static gputopk_status find(struct span bytes, const char *const *keys, size_t count,
                           struct answer_entry *entries, struct span *arrays, size_t array_count,
                           struct failure *failure)
{
    gputopk_status status = answer_map(bytes, keys, count, entries, failure);
    for (size_t i = 0; i < array_count; i++) {
        arrays[i] = answer_bytes(&entries[i]);
    }
    return status;
}

/* The sum of a count for each row, or -1 unless there are that many and each is from 0 to `most`. */
static int64_t sum_counts(struct span counts, int64_t rows, size_t width, int64_t most)
{
    if (!result_array_holds(counts, (uint64_t)rows, 1, width)) {
        return -1;
    }
    int64_t sum = 0;
    for (size_t at = 0; at < counts.size; at += width) {
        uint64_t count = 0;
        memcpy(&count, counts.bytes + at, width);
        if (count > (uint64_t)most || __builtin_add_overflow(sum, count, &sum)) {
            return -1;
        }
    }
    return sum;
}

/* ---- topk and sample ---- */

enum { INDICES, VALUES, COUNTS, LOGSUMEXP, IDS, LOGPROBS, WINNER_ARRAYS };
enum { VALUE_DTYPE = WINNER_ARRAYS, INDEX_DTYPE, BACKEND, WINNER_KEYS };

static const char *const winner_keys[WINNER_KEYS] = {"indices",  "values", "counts",      "logsumexp", "ids",
                                                     "logprobs", "dtype",  "index_dtype", "backend"};

/* Completes `winners` with copies of the arrays that it does not yet point to. */
static gputopk_status keep_winners(gputopk_result winners, struct span arrays[WINNER_ARRAYS],
                                   gputopk_result **result, struct failure *failure)
{
    struct result *made = result_create(RESULT_PLAIN, arrays, WINNER_ARRAYS, failure);
    if (!made) {
        return GPUTOPK_NO_MEMORY;
    }
    winners.indices = winners.indices ? winners.indices : arrays[INDICES].bytes;
    winners.values = winners.values ? winners.values : arrays[VALUES].bytes;
    winners.counts = arrays[COUNTS].bytes;
    winners.ids = (const int64_t *)arrays[IDS].bytes;
    winners.logsumexp = (const float *)arrays[LOGSUMEXP].bytes;
    winners.logprobs = (const float *)arrays[LOGPROBS].bytes;
    made->winners = winners;
    *result = &made->winners;
    return GPUTOPK_OK;
}

static gputopk_status check_winners(const struct winners_form *form, const struct answer_entry *entries,
                                    const struct span *arrays, struct failure *failure)
{
    size_t index_width = gputopk_dtype_size(form->index_dtype);
    size_t value_width = form->has_values ? gputopk_dtype_size(form->dtype) : 0;
    int64_t total = form->is_packed ? sum_counts(arrays[COUNTS], form->rows, index_width, form->k) : 0;
    uint64_t rows = form->is_packed ? 1 : (uint64_t)form->rows;
    uint64_t row = (uint64_t)(form->is_packed ? total : form->k);
    const struct result_check checks[] = {
        {"counts", !form->is_packed || total >= 0},
        {"indices",
         result_array_holds(arrays[INDICES], rows, row, form->indices->by_reference ? 0 : index_width)},
        {"values",
         result_array_holds(arrays[VALUES], rows, row, form->values->by_reference ? 0 : value_width)},
        {"ids", result_array_holds(arrays[IDS], rows, row, form->has_ids ? sizeof(int64_t) : 0)},
        {"counts", result_array_holds(arrays[COUNTS], (uint64_t)form->rows, 1, index_width)},
        {"logsumexp",
         result_array_holds(arrays[LOGSUMEXP], (uint64_t)form->rows, form->has_logsumexp, sizeof(float))},
        {"dtype", !form->has_values || answer_name(&entries[VALUE_DTYPE], NAMES_DTYPE) == form->dtype},
        {"index_dtype", answer_name(&entries[INDEX_DTYPE], NAMES_DTYPE) == form->index_dtype},
    };
    return result_check_all(checks, COUNT_OF(checks), failure);
}

gputopk_status replies_read_winners(struct span bytes, const struct winners_form *form,
                                    gputopk_result **result, struct failure *failure)
{
    struct answer_entry entries[WINNER_KEYS];
    struct span arrays[WINNER_ARRAYS];
    if (find(bytes, winner_keys, WINNER_KEYS, entries, arrays, WINNER_ARRAYS, failure) ||
        check_winners(form, entries, arrays, failure) ||
        array_store(form->indices, arrays[INDICES], failure) ||
        array_store(form->values, arrays[VALUES], failure)) {
        return failure->status;
    }
    const bool kept[WINNER_ARRAYS] = {[INDICES] = !form->indices->address,
                                      [VALUES] = !form->values->address && form->has_values,
                                      [COUNTS] = true,
                                      [LOGSUMEXP] = form->has_logsumexp,
                                      [IDS] = form->has_ids};
    for (size_t i = 0; i < WINNER_ARRAYS; i++) {
        arrays[i] = kept[i] ? arrays[i] : (struct span){0};
    }
    const gputopk_result winners = {.rows = form->rows,
                                    .k = form->k,
                                    .indices = form->indices->address,
                                    .values = form->values->address,
                                    .dtype = form->dtype,
                                    .index_dtype = form->index_dtype,
                                    .backend = answer_name(&entries[BACKEND], NAMES_BACKEND)};
    return keep_winners(winners, arrays, result, failure);
}

gputopk_status replies_read_draws(struct span bytes, int64_t rows, uint32_t index_dtype, bool has_logsumexp,
                                  gputopk_result **result, struct failure *failure)
{
    struct answer_entry entries[WINNER_KEYS];
    struct span arrays[WINNER_ARRAYS];
    if (find(bytes, winner_keys, WINNER_KEYS, entries, arrays, WINNER_ARRAYS, failure)) {
        return failure->status;
    }
    size_t index_width = gputopk_dtype_size(index_dtype);
    const struct result_check checks[] = {
        {"indices", result_array_holds(arrays[INDICES], (uint64_t)rows, 1, index_width)},
        {"values", result_array_holds(arrays[VALUES], (uint64_t)rows, 1, sizeof(float))},
        {"logprobs", result_array_holds(arrays[LOGPROBS], (uint64_t)rows, 1, sizeof(float))},
        {"counts", result_array_holds(arrays[COUNTS], (uint64_t)rows, 1, index_width)},
        {"logsumexp", result_array_holds(arrays[LOGSUMEXP], (uint64_t)rows, has_logsumexp, sizeof(float))},
        {"index_dtype", answer_name(&entries[INDEX_DTYPE], NAMES_DTYPE) == index_dtype},
    };
    if (result_check_all(checks, COUNT_OF(checks), failure)) {
        return failure->status;
    }
    arrays[IDS] = (struct span){0};
    arrays[LOGSUMEXP] = has_logsumexp ? arrays[LOGSUMEXP] : (struct span){0};
    const gputopk_result winners = {.rows = rows,
                                    .k = 1,
                                    .dtype = GPUTOPK_FLOAT32,
                                    .index_dtype = index_dtype,
                                    .backend = answer_name(&entries[BACKEND], NAMES_BACKEND)};
    return keep_winners(winners, arrays, result, failure);
}

/* ---- search ---- */

gputopk_status replies_read_matches(struct span bytes, int64_t queries, int64_t k,
                                    const struct array outputs[2], gputopk_result **result,
                                    struct failure *failure)
{
    enum { MATCH_IDS, SCORES, MATCH_COUNTS, ARRAYS, SHAPE = ARRAYS, VERSION, MATCH_BACKEND, KEYS };
    static const char *const keys[KEYS] = {"ids", "scores", "counts", "shape", "version", "backend"};
    struct answer_entry entries[KEYS];
    struct span arrays[ARRAYS];
    if (find(bytes, keys, KEYS, entries, arrays, ARRAYS, failure)) {
        return failure->status;
    }
    int64_t rows = answer_natural_at(&entries[SHAPE], 0);
    int64_t row = answer_natural_at(&entries[SHAPE], 1);
    const struct result_check checks[] = {
        {"shape", rows >= 0 && row >= 0 && row <= k},
        {"ids", outputs[MATCH_IDS].by_reference ||
                    result_array_holds(arrays[MATCH_IDS], (uint64_t)rows, (uint64_t)row, sizeof(int64_t))},
        {"scores", outputs[SCORES].by_reference ||
                       result_array_holds(arrays[SCORES], (uint64_t)rows, (uint64_t)row, sizeof(float))},
        {"counts", sum_counts(arrays[MATCH_COUNTS], rows, sizeof(int64_t), row) >= 0},
        {"version", answer_natural(&entries[VERSION]) >= 0},
    };
    if (result_check_all(checks, COUNT_OF(checks), failure)) {
        return failure->status;
    }
    if (rows != queries) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "dimension: must be the collection's, by which these %" PRId64
                           " queries are %" PRId64,
                           queries, rows);
    }
    for (size_t i = MATCH_IDS; i <= SCORES; i++) {
        if (array_store(&outputs[i], arrays[i], failure)) {
            return failure->status;
        }
        arrays[i] = outputs[i].address ? (struct span){0} : arrays[i];
    }
    struct result *made = result_create(RESULT_MATCHES, arrays, ARRAYS, failure);
    if (!made) {
        return GPUTOPK_NO_MEMORY;
    }
    made->matches = (gputopk_matches){
        .queries = rows,
        .k = row,
        .ids = outputs[MATCH_IDS].address ? outputs[MATCH_IDS].address : arrays[MATCH_IDS].bytes,
        .scores = outputs[SCORES].address ? outputs[SCORES].address : arrays[SCORES].bytes,
        .counts = (const int64_t *)arrays[MATCH_COUNTS].bytes,
        .backend = answer_name(&entries[MATCH_BACKEND], NAMES_BACKEND)};
    made->version = answer_natural(&entries[VERSION]);
    *result = &made->winners;
    return GPUTOPK_OK;
}

/* ---- fetch ---- */

/* It is copied into the result as one more array. */
struct attribute_list {
    gputopk_attribute items[COLLECTION_MAX_ATTRIBUTES];
    struct collection_name names[COLLECTION_MAX_ATTRIBUTES];
    uint32_t count;
};

static bool find_attributes(const struct answer_entry *map, size_t vector_count, struct attribute_list *list,
                            struct span columns[COLLECTION_MAX_ATTRIBUTES])
{
    if (map->token.kind != TOKEN_MAP || map->token.size > COLLECTION_MAX_ATTRIBUTES) {
        return map->token.kind == TOKEN_NIL;
    }
    for (struct span items = map->payload; list->count < map->token.size; list->count++) {
        struct span name;
        struct answer_entry column;
        if (!answer_take_entry(&items, &name, &column) ||
            !collection_name_set(&list->names[list->count], (const char *)name.bytes, name.size) ||
            !result_array_holds(answer_bytes(&column), vector_count, 1, sizeof(int64_t))) {
            return false;
        }
        columns[list->count] = answer_bytes(&column);
    }
    return true;
}

gputopk_status replies_read_vectors(struct span bytes, gputopk_result **result, struct failure *failure)
{
    enum { VECTOR_IDS, DATA, ATTRIBUTES, DTYPE, VERSION, KEYS };
    enum { LIST = DATA + 1, COLUMNS, ARRAYS = COLUMNS + COLLECTION_MAX_ATTRIBUTES };
    static const char *const keys[KEYS] = {"ids", "vectors", "attributes", "dtype", "version"};
    struct answer_entry entries[KEYS];
    struct span arrays[ARRAYS] = {{0}};
    if (find(bytes, keys, KEYS, entries, arrays, LIST, failure)) {
        return failure->status;
    }
    uint32_t dtype = answer_name(&entries[DTYPE], NAMES_DTYPE);
    size_t width = gputopk_dtype_size(dtype);
    size_t count = arrays[VECTOR_IDS].size / sizeof(int64_t);
    size_t dimension = count && width ? arrays[DATA].size / width / count : 0;
    struct attribute_list found = {0};
    const struct result_check checks[] = {
        {"dtype", width > 0},
        {"ids", result_array_holds(arrays[VECTOR_IDS], count, 1, sizeof(int64_t))},
        {"vectors", result_array_holds(arrays[DATA], count, dimension, width)},
        {"attributes", find_attributes(&entries[ATTRIBUTES], count, &found, &arrays[COLUMNS])},
        {"version", answer_natural(&entries[VERSION]) >= 0},
    };
    if (result_check_all(checks, COUNT_OF(checks), failure)) {
        return failure->status;
    }
    arrays[LIST] = (struct span){(const uint8_t *)&found, sizeof found};
    struct result *made = result_create(RESULT_VECTORS, arrays, ARRAYS, failure);
    if (!made) {
        return GPUTOPK_NO_MEMORY;
    }
    struct attribute_list *list = (struct attribute_list *)arrays[LIST].bytes;
    for (uint32_t i = 0; i < list->count; i++) {
        list->items[i] = (gputopk_attribute){list->names[i].text, (const int64_t *)arrays[COLUMNS + i].bytes};
    }
    made->vectors = (gputopk_vectors){.count = (int64_t)count,
                                      .dimension = (int64_t)dimension,
                                      .ids = (const int64_t *)arrays[VECTOR_IDS].bytes,
                                      .data = arrays[DATA].bytes,
                                      .attributes = list->items,
                                      .attribute_count = list->count,
                                      .dtype = dtype};
    made->version = answer_natural(&entries[VERSION]);
    *result = &made->winners;
    return GPUTOPK_OK;
}

/* ---- The others ---- */

gputopk_status replies_read_change(struct span bytes, gputopk_result **result, struct failure *failure)
{
    enum { VERSION, COUNT, DELETED, KEYS };
    static const char *const keys[KEYS] = {"version", "count", "deleted"};
    struct answer_entry entries[KEYS];
    if (answer_map(bytes, keys, KEYS, entries, failure)) {
        return failure->status;
    }
    const struct result_check checks[] = {{"version", answer_natural(&entries[VERSION]) >= 0},
                                          {"count", answer_natural(&entries[COUNT]) >= 0}};
    if (result_check_all(checks, COUNT_OF(checks), failure)) {
        return failure->status;
    }
    struct result *made = result_create(RESULT_PLAIN, NULL, 0, failure);
    if (!made) {
        return GPUTOPK_NO_MEMORY;
    }
    made->version = answer_natural(&entries[VERSION]);
    made->count = answer_natural(&entries[COUNT]);
    made->deleted = answer_natural(&entries[DELETED]);
    *result = &made->winners;
    return GPUTOPK_OK;
}

gputopk_status replies_read_value(struct span bytes, gputopk_result **result, struct failure *failure)
{
    gputopk_value *value;
    if (tree_decode(bytes, &value, failure)) {
        return failure->status;
    }
    struct result *made = result_create(RESULT_VALUE, NULL, 0, failure);
    if (!made) {
        gputopk_value_free(value);
        return GPUTOPK_NO_MEMORY;
    }
    made->value = value;
    *result = &made->winners;
    return GPUTOPK_OK;
}
