/* The client's reply decoder. Input: the size of the fragments in which it arrives, and one message. */
#include "client/lib/methods/replies.h"
#include "tests/fuzz/fuzz.h"

#include <gputopk/collections.h>

/* NOLINTNEXTLINE(misc-no-recursion): the decoder limits the depth */
static void walk(const gputopk_value *value)
{
    gputopk_kind kind = gputopk_value_kind(value);
    size_t size = gputopk_value_size(value);
    if (kind == GPUTOPK_KIND_TEXT || kind == GPUTOPK_KIND_BYTES) {
        REQUIRE(gputopk_value_text(value)[size] == '\0');
        return;
    }
    for (size_t i = 0; i < size; i++) {
        if (kind == GPUTOPK_KIND_MAP) {
            REQUIRE(gputopk_value_get(value, gputopk_value_key(value, i)) != NULL);
        }
        walk(gputopk_value_at(value, i));
    }
    REQUIRE(gputopk_value_at(value, size) == NULL);
}

static void read_winners(const gputopk_result *result, bool is_packed)
{
    const int64_t *counts = result->counts;
    fuzz_read(counts, (size_t)result->rows * sizeof *counts);
    size_t entries = (size_t)(is_packed ? counts[0] + counts[1] : result->rows * result->k);
    fuzz_read(result->indices, entries * sizeof(int64_t));
    fuzz_read(result->values, entries * sizeof(float));
    fuzz_read(result->logprobs, result->logprobs ? entries * sizeof(float) : 0);
}

static void read_matches(const gputopk_matches *matches)
{
    size_t entries = (size_t)(matches->queries * matches->k);
    fuzz_read(matches->ids, entries * sizeof *matches->ids);
    fuzz_read(matches->scores, entries * sizeof *matches->scores);
    for (int64_t query = 0; query < matches->queries; query++) {
        REQUIRE(matches->counts[query] >= 0 && matches->counts[query] <= matches->k);
    }
}

static void read_vectors(const gputopk_vectors *vectors)
{
    size_t count = (size_t)vectors->count;
    fuzz_read(vectors->ids, count * sizeof *vectors->ids);
    fuzz_read(vectors->data, count * (size_t)vectors->dimension * gputopk_dtype_size(vectors->dtype));
    for (uint32_t i = 0; i < vectors->attribute_count; i++) {
        REQUIRE(strlen(vectors->attributes[i].name) > 0);
        fuzz_read(vectors->attributes[i].values, count * sizeof(int64_t));
    }
}

enum method { TOPK, PACKED_TOPK, SAMPLE, SEARCH, FETCH, UPSERT, METHODS };

/* Each call had 2 rows of float32, and a k of 2. */
static gputopk_status read_as(enum method method, struct span bytes, gputopk_result **result,
                              struct failure *failure)
{
    static const struct array absent;
    const struct winners_form form = {.rows = 2,
                                      .k = 2,
                                      .dtype = GPUTOPK_FLOAT32,
                                      .index_dtype = GPUTOPK_INT64,
                                      .has_values = true,
                                      .is_packed = method == PACKED_TOPK,
                                      .indices = &absent,
                                      .values = &absent};
    switch (method) {
    case SAMPLE:
        return replies_read_draws(bytes, 2, GPUTOPK_INT64, false, result, failure);
    case SEARCH:
        return replies_read_matches(bytes, 2, 2, (struct array[2]){{0}}, result, failure);
    case FETCH:
        return replies_read_vectors(bytes, result, failure);
    case UPSERT:
        return replies_read_change(bytes, result, failure);
    default:
        return replies_read_winners(bytes, &form, result, failure);
    }
}

/* Reads the result as that of every method. */
static void decode_result(struct span result)
{
    struct failure failure;
    for (enum method method = 0; method < METHODS; method++) {
        gputopk_result *made = NULL;
        if (read_as(method, result, &made, &failure) != GPUTOPK_OK) {
            fuzz_check_failure(&failure);
        } else if (method == SEARCH) {
            read_matches(gputopk_result_matches(made));
        } else if (method == FETCH) {
            read_vectors(gputopk_result_vectors(made));
        } else if (method == UPSERT) {
            REQUIRE(gputopk_result_version(made) >= 0 && gputopk_result_count(made) >= 0);
        } else {
            read_winners(made, method == PACKED_TOPK);
        }
        gputopk_result_free(made);
    }

    uint64_t region = 0;
    if (answer_region(result, &region, &failure) != GPUTOPK_OK) {
        fuzz_check_failure(&failure);
    }

    gputopk_value *root = NULL;
    if (tree_decode(result, &root, &failure) == GPUTOPK_OK) {
        walk(root);
        gputopk_value_free(root);
    } else {
        fuzz_check_failure(&failure);
    }
}

static void decode(struct span message)
{
    struct answer answer;
    struct failure failure;
    if (answer_open(message, &answer, &failure) != GPUTOPK_OK) {
        fuzz_check_failure(&failure);
    } else if (answer.error.bytes) {
        answer_failure(answer.error, &failure);
        fuzz_check_failure(&failure);
    } else if (!answer.is_notice) {
        decode_result(answer.result);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t fragment_size = 1 + fuzz_take(&bytes, &size);
    struct answer_scan whole = {0};
    enum answer_progress progress = answer_scan(&whole, bytes, size);

    struct answer_scan split = {0};
    enum answer_progress split_progress = ANSWER_PARTIAL;
    for (size_t arrived = 0; arrived < size && split_progress == ANSWER_PARTIAL;) {
        arrived += size - arrived < fragment_size ? size - arrived : fragment_size;
        split_progress = answer_scan(&split, bytes, arrived);
    }
    REQUIRE(progress == split_progress);

    if (progress == ANSWER_WHOLE) {
        REQUIRE(whole.size == split.size && whole.size <= size);
        uint8_t *message = fuzz_copy(bytes, whole.size);
        decode((struct span){message, whole.size});
        free(message);
    }
    return 0;
}
