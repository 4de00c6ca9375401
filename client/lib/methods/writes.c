/* upsert and delete, whole or in parts. A delete is handled as vectors that have only ids. */
#include "client/lib/error.h"
#include "client/lib/methods/replies.h"
#include "client/lib/options.h"
#include "client/lib/pipeline.h"
#include "client/lib/result.h"
#include "client/lib/sized.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define BASE_TEXT 256                            /* a request, but for its arrays and attributes */
#define ATTRIBUTE_TEXT (COLLECTION_MAX_NAME + 7) /* a name, and the heads of it and its column */
#define LEAST_REQUEST_LIMIT 4096                 /* that any daemon may have */
#define PART_BYTES ((size_t)64 << 20)

enum { IDS, DATA, COLUMNS, MAX_ARRAYS = COLUMNS + COLLECTION_MAX_ATTRIBUTES };

struct write_arguments {
    struct collection_name name;
    gputopk_vectors vectors; /* whose `attributes` are not used: see `arrays` */
    struct array arrays[MAX_ARRAYS];
};

static const struct sized_type vectors_type = {"vectors", SIZE_THROUGH(gputopk_vectors, dtype),
                                               sizeof(gputopk_vectors)};

static size_t array_count(const struct write_arguments *write)
{
    return COLUMNS + write->vectors.attribute_count;
}

/* The bytes that one vector has in an array. */
static size_t row_size(const struct write_arguments *write, size_t array)
{
    const gputopk_vectors *vectors = &write->vectors;
    return array == DATA ? (size_t)vectors->dimension * gputopk_dtype_size(vectors->dtype) : sizeof(int64_t);
}

/* Completes the arguments from their `vectors`. */
static gputopk_status measure(struct write_arguments *write, const char *collection, struct failure *failure)
{
    const gputopk_vectors *vectors = &write->vectors;
    if (option_copy_name("collection", collection, &write->name, failure) ||
        option_check_count("count", vectors->count, failure) ||
        option_check_count("dimension", vectors->dimension, failure) ||
        option_check_attribute_count("attributes", vectors->attributes, vectors->attribute_count, failure)) {
        return failure->status;
    }
    write->arrays[IDS] = (struct array){"ids", .address = vectors->ids};
    write->arrays[DATA] = (struct array){"data", vectors->data, .reach = REACH_HOST};
    for (uint32_t i = 0; i < vectors->attribute_count; i++) {
        const gputopk_attribute *attribute = &vectors->attributes[i];
        if (option_copy_name("attributes", attribute->name, &(struct collection_name){{0}}, failure)) {
            return failure->status;
        }
        write->arrays[COLUMNS + i] = (struct array){attribute->name, .address = attribute->values};
    }
    for (size_t i = 0; i < array_count(write); i++) {
        int64_t row = i == DATA ? vectors->dimension : 1;
        size_t width = gputopk_dtype_size(i == DATA ? vectors->dtype : GPUTOPK_INT64);
        if (array_measure(&write->arrays[i], vectors->count, row, 0, width, failure) ||
            array_require(&write->arrays[i], failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status take_upsert(struct write_arguments *write, const char *collection,
                                  const gputopk_vectors *given, size_t given_size, struct failure *failure)
{
    if (!given) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "vectors: must not be NULL");
    }
    if (sized_copy(&vectors_type, &write->vectors, given, given_size, failure) ||
        option_check_constant("dtype", NAMES_DTYPE, write->vectors.dtype, failure)) {
        return failure->status;
    }
    return measure(write, collection, failure);
}

/* ---- One request ---- */

static gputopk_status prepare(struct call *call, struct failure *failure)
{
    struct write_arguments *write = call->arguments;
    call->arrays = write->arrays;
    call->array_count = array_count(write);
    call->extra_text = write->vectors.attribute_count * ATTRIBUTE_TEXT;
    return call_hold(call, 0, call->array_count, failure);
}

static void encode_delete(const void *arguments, struct outgoing *request)
{
    const struct write_arguments *write = arguments;
    writer_string(encode_field(request, "collection"), write->name.text);
    encode_array(encode_field(request, "ids"), &write->arrays[IDS]);
}

static void encode_upsert(const void *arguments, struct outgoing *request)
{
    const struct write_arguments *write = arguments;
    encode_delete(write, request);
    if (write->vectors.attribute_count > 0) {
        struct writer *writer = encode_field(request, "attributes");
        msgpack_pack_map(&writer->packer, write->vectors.attribute_count);
        for (size_t i = COLUMNS; i < array_count(write); i++) {
            writer_string(writer, write->arrays[i].name);
            encode_array(writer, &write->arrays[i]);
        }
    }
    writer_string(encode_field(request, "dtype"), name_of(NAMES_DTYPE, write->vectors.dtype));
    encode_array(encode_field(request, "vectors"), &write->arrays[DATA]);
}

static gputopk_status read_result(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    return replies_read_change(bytes, &call->result, failure);
}

static const struct call_method upsert_method = {{"upsert", .may_repeat = false, read_result},
                                                 sizeof(struct write_arguments),
                                                 prepare,
                                                 .encode = encode_upsert};

static const struct call_method delete_method = {{"delete", .may_repeat = false, read_result},
                                                 sizeof(struct write_arguments),
                                                 prepare,
                                                 .encode = encode_delete};

/* ---- Parts ---- */

struct parts {
    int64_t rows;           /* in each */
    struct region *staging; /* a shared buffer that each part's data are copied into, or NULL */
};

static size_t text_size(const struct write_arguments *write)
{
    return BASE_TEXT + write->vectors.attribute_count * ATTRIBUTE_TEXT;
}

/* The vectors that a request of `limit` bytes holds, and at least 1. */
static int64_t rows_within(const struct write_arguments *write, size_t limit, bool data_is_shared)
{
    size_t row = (array_count(write) - 1) * sizeof(int64_t) + (data_is_shared ? 0 : row_size(write, DATA));
    size_t room = limit > text_size(write) ? limit - text_size(write) : 0;
    return (int64_t)MAX(MIN(room, UINT32_MAX) / row, 1);
}

static gputopk_status plan(gputopk_client *client, const struct write_arguments *write, struct parts *parts,
                           struct failure *failure)
{
    *parts = (struct parts){.rows = write->vectors.count};
    if (parts->rows <= rows_within(write, LEAST_REQUEST_LIMIT, false)) {
        return GPUTOPK_OK;
    }
    size_t limit;
    gputopk_status status = session_request_limit(client, &limit, failure);
    if (status) {
        return status;
    }
    const struct array *data = &write->arrays[DATA];
    const struct region *region = data->size ? regions_find(&client->regions, data->address) : NULL;
    bool is_local = client->channel.address->kind == ADDRESS_UNIX;
    bool is_shared = is_local && region && region->mapping;
    if (parts->rows <= rows_within(write, limit, is_shared)) {
        return GPUTOPK_OK;
    }
    bool stages =
        is_local && !is_shared && data->size && !driver_find(data->address, &(struct allocation){0});
    parts->rows = rows_within(write, MIN(limit / 2, PART_BYTES), is_shared || stages);
    if (!stages) {
        return GPUTOPK_OK;
    }
    parts->rows = MIN(MIN(parts->rows, write->vectors.count), rows_within(write, PART_BYTES, false));
    return regions_add_buffer(&client->regions, (size_t)parts->rows * row_size(write, DATA), &parts->staging,
                              failure);
}

static struct write_arguments cut(const struct write_arguments *whole, int64_t first,
                                  const struct parts *parts)
{
    struct write_arguments part = *whole;
    part.vectors.count = MIN(parts->rows, whole->vectors.count - first);
    for (size_t i = 0; i < array_count(whole); i++) {
        struct array *array = &part.arrays[i];
        if (array->size > 0) {
            array->address = (const char *)array->address + (size_t)first * row_size(whole, i);
            array->size = (size_t)part.vectors.count * row_size(whole, i);
        }
    }
    if (parts->staging) {
        struct array *data = &part.arrays[DATA];
        data->address = memcpy(parts->staging->mapping, data->address, data->size);
    }
    return part;
}

/* The result is the last part's, but that it counts what all of them deleted. */
static gputopk_status send_parts(gputopk_client *client, const struct call_method *method,
                                 const struct write_arguments *whole, const struct parts *parts,
                                 gputopk_result **result, struct failure *failure)
{
    uint64_t deleted = 0;
    for (int64_t first = 0; first < whole->vectors.count; first += parts->rows) {
        struct write_arguments part = cut(whole, first, parts);
        gputopk_result_free(*result);
        struct failure cause;
        gputopk_status status = pipeline_run(client, method, &part, result, &cause);
        if (status && first == 0) {
            *failure = cause;
            return status;
        }
        if (status) {
            return failure_set(failure, status,
                               "the first %" PRId64 " rows took effect; in the part that starts there: %s",
                               first, cause.text);
        }
        if (result_of(*result)->deleted >= 0) {
            deleted += (uint64_t)result_of(*result)->deleted;
            result_of(*result)->deleted = (int64_t)deleted;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status run(gputopk_client *client, const struct call_method *method,
                          struct write_arguments *write, gputopk_result **result, struct failure *failure)
{
    if (!client) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "client: must not be NULL");
    }
    struct parts parts;
    gputopk_status status = plan(client, write, &parts, failure);
    if (status) {
        return status;
    }
    if (!parts.staging && parts.rows == write->vectors.count) {
        return pipeline_run(client, method, write, result, failure);
    }
    status = send_parts(client, method, write, &parts, result, failure);
    if (parts.staging) {
        struct failure unused; /* the buffer is gone even if the daemon is slow to say so */
        regions_remove(&client->regions, parts.staging,
                       status == GPUTOPK_TIMED_OUT ? 0 : session_deadline(client), &unused);
    }
    return status;
}

/* ---- The public calls ---- */

static gputopk_status finish(gputopk_status status, gputopk_result *made, gputopk_result **result,
                             const struct failure *failure)
{
    if (result) {
        *result = made;
    } else {
        gputopk_result_free(made);
    }
    return error_publish(status, failure);
}

gputopk_status gputopk_upsert_sized(gputopk_client *client, const char *collection,
                                    const gputopk_vectors *vectors, size_t vectors_size,
                                    gputopk_result **result)
{
    struct write_arguments write = {0};
    struct failure failure;
    gputopk_result *made = NULL;
    gputopk_status status = take_upsert(&write, collection, vectors, vectors_size, &failure);
    status = status ? status : run(client, &upsert_method, &write, &made, &failure);
    return finish(status, made, result, &failure);
}

gputopk_status gputopk_submit_upsert_sized(gputopk_client *client, const char *collection,
                                           const gputopk_vectors *vectors, size_t vectors_size, uint64_t tag)
{
    struct write_arguments write = {0};
    struct failure failure;
    gputopk_status status = take_upsert(&write, collection, vectors, vectors_size, &failure);
    return status ? error_publish(status, &failure) : pipeline_submit(client, &upsert_method, &write, tag);
}

gputopk_status gputopk_delete(gputopk_client *client, const char *collection, const int64_t *ids,
                              int64_t count, gputopk_result **result)
{
    struct write_arguments write = {.vectors = {.count = count, .ids = ids}};
    struct failure failure;
    gputopk_result *made = NULL;
    gputopk_status status = measure(&write, collection, &failure);
    status = status ? status : run(client, &delete_method, &write, &made, &failure);
    return finish(status, made, result, &failure);
}

gputopk_status gputopk_submit_delete(gputopk_client *client, const char *collection, const int64_t *ids,
                                     int64_t count, uint64_t tag)
{
    struct write_arguments write = {.vectors = {.count = count, .ids = ids}};
    struct failure failure;
    gputopk_status status = measure(&write, collection, &failure);
    return status ? error_publish(status, &failure) : pipeline_submit(client, &delete_method, &write, tag);
}
