/* Turns a reply back into the arrays of its case, for case_check(). */
#include "tests/e2e/trial.h"

#include "proto/names.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAN_FAILURE "invalid_argument: data: row "

/* One array of a result. */
struct part {
    const char *key;
    void *entries; /* NULL if the reply must not have it */
    int64_t rows;
    int64_t width;
    uint32_t dtype;
    uint64_t padding;
    const unsigned char *out;
};

static bool fail(struct trial *trial, const char *key, const char *what)
{
    snprintf(trial->fault, sizeof trial->fault, "seed %" PRIu64 ": %.20s: %.190s", trial->test.seed, key,
             what);
    return false;
}

static bool read_list(const struct part *part, int64_t row, msgpack_object list, int64_t count)
{
    if (list.type != MSGPACK_OBJECT_ARRAY || list.via.array.size != count || count > part->width) {
        return false;
    }
    for (int64_t i = 0; i < part->width; i++) {
        uint64_t bits = i < count ? list.via.array.ptr[i].via.u64 : part->padding;
        if (i < count && part->dtype == GPUTOPK_FLOAT32) {
            bits = element_of(list.via.array.ptr[i].via.f64, GPUTOPK_FLOAT32);
        }
        element_store(part->entries, row * part->width + i, gputopk_dtype_size(part->dtype), bits);
    }
    return true;
}

static bool is_for_each_row(const gputopk_job *job, const struct part *part)
{
    return part->entries == job->counts || part->entries == job->logsumexp;
}

/* The counts have been read by the time that another array is. */
static bool read_plain(const gputopk_job *job, const struct part *part, msgpack_object lists)
{
    if (is_for_each_row(job, part)) {
        return read_list(part, 0, lists, part->width);
    }
    bool is_read = lists.type == MSGPACK_OBJECT_ARRAY && lists.via.array.size == part->rows;
    for (int64_t row = 0; is_read && row < part->rows; row++) {
        is_read = read_list(part, row, lists.via.array.ptr[row],
                            element_load_integer(job->counts, row, job->index_dtype));
    }
    return is_read;
}

static int64_t count_winners(const gputopk_job *job)
{
    int64_t total = 0;
    for (int64_t row = 0; row < job->rows; row++) {
        total += element_load_integer(job->counts, row, job->index_dtype);
    }
    return total;
}

static bool read_packed(const gputopk_job *job, const struct part *part, msgpack_object array)
{
    size_t size = gputopk_dtype_size(part->dtype);
    if (array.type != MSGPACK_OBJECT_BIN || array.via.bin.size != (size_t)count_winners(job) * size) {
        return false;
    }
    for (int64_t row = 0, next = 0; row < part->rows; row++) {
        int64_t count = element_load_integer(job->counts, row, job->index_dtype);
        for (int64_t i = 0; i < part->width; i++) {
            element_store(part->entries, row * part->width + i, size,
                          i < count ? element_load(array.via.bin.ptr, next++, size) : part->padding);
        }
    }
    return true;
}

static bool is_guard(const unsigned char *bytes)
{
    return bytes[0] == CASE_GUARD && memcmp(bytes, bytes + 1, SHELF_GUARD_SIZE - 1) == 0;
}

static bool read_part(struct trial *trial, const struct part *part, msgpack_object result)
{
    msgpack_object array = object_find(result, part->key);
    size_t size = (size_t)(part->rows * part->width) * gputopk_dtype_size(part->dtype);
    if ((!part->entries || part->out) && array.type != MSGPACK_OBJECT_NIL) {
        return fail(trial, part->key, "is in the reply");
    }
    if (!part->entries) {
        return true;
    }
    if (part->out) {
        memcpy(part->entries, part->out, size);
        return is_guard(part->out + size) || fail(trial, part->key, "was written past its end");
    }
    if (trial->is_plain) {
        return read_plain(&trial->test.job, part, array) ||
               fail(trial, part->key, "has lists of the wrong sizes");
    }
    if (trial->is_packed && !is_for_each_row(&trial->test.job, part)) {
        return read_packed(&trial->test.job, part, array) ||
               fail(trial, part->key, "is no bin of all the winners");
    }
    if (array.type != MSGPACK_OBJECT_BIN || array.via.bin.size != size) {
        return fail(trial, part->key, "is no bin of the right size");
    }
    memcpy(part->entries, size ? array.via.bin.ptr : "", size);
    return true;
}

static bool check_key(struct trial *trial, msgpack_object result, const char *key, const char *expected)
{
    char *got = object_format(object_find(result, key));
    bool is_right = strcmp(got, expected) == 0 || fail(trial, key, got);
    free(got);
    return is_right;
}

static bool read_result(struct trial *trial, msgpack_object result)
{
    const gputopk_job *job = &trial->test.job;
    int64_t width = oracle_width(job);
    uint32_t index_dtype = job->index_dtype ? job->index_dtype : GPUTOPK_INT64;
    uint32_t value_dtype = job->value_dtype ? job->value_dtype : job->dtype;
    uint64_t worst = element_at_step(job->smallest ? element_last_step(value_dtype) : 0, value_dtype);
    const struct part parts[] = {
        {"counts", job->counts, 1, job->rows, index_dtype, 0, NULL},
        {"indices", job->indices, job->rows, width, index_dtype, UINT64_MAX, trial->out_indices},
        {"values", job->values, job->rows, width, value_dtype, job->pad ? worst : 0, trial->out_values},
        {"ids", job->winner_ids, job->rows, width, GPUTOPK_INT64, UINT64_MAX, NULL},
        {"logsumexp", job->logsumexp, 1, job->rows, GPUTOPK_FLOAT32, 0, NULL},
    };
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
        if (!read_part(trial, &parts[i], result)) {
            return false;
        }
    }
    char shape[64];
    snprintf(shape, sizeof shape, "[%" PRId64 ", %" PRId64 "]", job->rows, width);
    if (trial->is_packed && !trial->is_plain) {
        snprintf(shape, sizeof shape, "[%" PRId64 "]", count_winners(job));
    }
    bool is_dtype_known =
        !trial->is_plain || job->value_dtype; /* plain numbers may fit another than the case's */
    return check_key(trial, result, "shape", shape) &&
           check_key(trial, result, "index_dtype", name_of(NAMES_DTYPE, index_dtype)) &&
           (!is_dtype_known || check_key(trial, result, "dtype", name_of(NAMES_DTYPE, value_dtype))) &&
           (strcmp(trial->backend, "auto") == 0 || check_key(trial, result, "backend", trial->backend));
}

static bool read_reply(struct trial *trial, const char *error, msgpack_object result)
{
    int64_t *nan_row = trial->test.job.nan_row;
    if (nan_row && strncmp(error, NAN_FAILURE, strlen(NAN_FAILURE)) == 0) {
        *nan_row = strtoll(error + strlen(NAN_FAILURE), NULL, 10);
        return true;
    }
    if (nan_row) {
        *nan_row = -1;
    }
    return *error ? fail(trial, "failed", error) : read_result(trial, result);
}

const char *trial_check(struct trial *trial, const char *error, msgpack_object result)
{
    gputopk_job *job = &trial->test.job;
    int64_t entries = job->rows * oracle_width(job);
    job->indices = oracle_allocate(entries, oracle_index_size(job));
    job->values = trial->has_values ? oracle_allocate(entries, oracle_value_size(job)) : NULL;
    job->winner_ids = job->ids ? oracle_allocate(entries, sizeof *job->winner_ids) : NULL;
    job->counts = oracle_allocate(job->rows, oracle_index_size(job));
    job->logsumexp = trial->has_logsumexp ? oracle_allocate(job->rows, sizeof *job->logsumexp) : NULL;

    const char *fault = read_reply(trial, error, result) ? case_check(&trial->test) : trial->fault;
    free(job->indices);
    free(job->values);
    free(job->winner_ids);
    free(job->counts);
    free(job->logsumexp);
    return fault;
}
