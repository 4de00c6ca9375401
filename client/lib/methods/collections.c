/* create, drop, collections and fetch. */
#include "client/lib/methods/replies.h"
#include "client/lib/options.h"
#include "client/lib/pipeline.h"
#include "client/lib/sized.h"

#include <gputopk/collections.h>

static gputopk_status read_value(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    return replies_read_value(bytes, &call->result, failure);
}

/* ---- create ---- */

struct create_arguments {
    const char *collection;
    const gputopk_collection_settings *given;
    size_t given_size;

    /* From prepare_create() on. */
    struct collection_name name;
    gputopk_collection_settings settings;
};

static const struct sized_type settings_type = {"settings",
                                                SIZE_THROUGH(gputopk_collection_settings, attribute_count),
                                                sizeof(gputopk_collection_settings)};

static const struct field settings_fields[] = {
    {OPTION(gputopk_collection_settings, dimension, NATURAL)},
    {OPTION(gputopk_collection_settings, metric, NAME), .names = NAMES_METRIC},
    {OPTION(gputopk_collection_settings, dtype, NAME), .names = NAMES_DTYPE},
};

static const struct schema settings_schema = {settings_fields,
                                              .count = sizeof settings_fields / sizeof settings_fields[0]};

static gputopk_status prepare_create(struct call *call, struct failure *failure)
{
    struct create_arguments *create = call->arguments;
    const gputopk_collection_settings *settings = &create->settings;
    if (option_copy_name("collection", create->collection, &create->name, failure) ||
        sized_copy(&settings_type, &create->settings, create->given, create->given_size, failure) ||
        options_check(&settings_schema, settings, failure) ||
        option_check_attribute_count("attributes", settings->attributes, settings->attribute_count,
                                     failure)) {
        return failure->status;
    }
    for (int64_t i = 0; i < settings->attribute_count; i++) {
        if (option_copy_name("attributes", settings->attributes[i], &(struct collection_name){{0}},
                             failure)) {
            return failure->status;
        }
        call->extra_text += 2 + COLLECTION_MAX_NAME;
    }
    return GPUTOPK_OK;
}

static void encode_create(const void *arguments, struct outgoing *request)
{
    const struct create_arguments *create = arguments;
    writer_string(encode_field(request, "collection"), create->name.text);
    encode_options(request, &settings_schema, &create->settings);
    struct writer *writer = encode_field(request, "attributes");
    msgpack_pack_array(&writer->packer, (size_t)create->settings.attribute_count);
    for (int64_t i = 0; i < create->settings.attribute_count; i++) {
        writer_string(writer, create->settings.attributes[i]);
    }
}

static const struct call_method create_method = {{"create", .may_repeat = false, read_value},
                                                 sizeof(struct create_arguments),
                                                 prepare_create,
                                                 .encode = encode_create};

gputopk_status gputopk_create_sized(gputopk_client *client, const char *collection,
                                    const gputopk_collection_settings *settings, size_t settings_size,
                                    gputopk_result **result)
{
    struct create_arguments create = {collection, settings, .given_size = settings_size};
    return pipeline_call(client, &create_method, &create, result);
}

gputopk_status gputopk_submit_create_sized(gputopk_client *client, const char *collection,
                                           const gputopk_collection_settings *settings, size_t settings_size,
                                           uint64_t tag)
{
    const struct create_arguments create = {collection, settings, .given_size = settings_size};
    return pipeline_submit(client, &create_method, &create, tag);
}

/* ---- drop ---- */

struct drop_arguments {
    const char *collection;
    struct collection_name name; /* from prepare_drop() on */
};

static gputopk_status prepare_drop(struct call *call, struct failure *failure)
{
    struct drop_arguments *drop = call->arguments;
    return option_copy_name("collection", drop->collection, &drop->name, failure);
}

static void encode_drop(const void *arguments, struct outgoing *request)
{
    const struct drop_arguments *drop = arguments;
    writer_string(encode_field(request, "collection"), drop->name.text);
}

static const struct call_method drop_method = {{"drop", .may_repeat = false, read_value},
                                               sizeof(struct drop_arguments),
                                               prepare_drop,
                                               .encode = encode_drop};

gputopk_status gputopk_drop(gputopk_client *client, const char *collection, gputopk_result **result)
{
    return pipeline_call(client, &drop_method, &(struct drop_arguments){.collection = collection}, result);
}

gputopk_status gputopk_submit_drop(gputopk_client *client, const char *collection, uint64_t tag)
{
    return pipeline_submit(client, &drop_method, &(struct drop_arguments){.collection = collection}, tag);
}

/* ---- collections ---- */

static const struct call_method collections_method = {
    .wire = {"collections", .may_repeat = true, read_value}};

gputopk_status gputopk_collections(gputopk_client *client, gputopk_result **result)
{
    return pipeline_call(client, &collections_method, NULL, result);
}

gputopk_status gputopk_submit_collections(gputopk_client *client, uint64_t tag)
{
    return pipeline_submit(client, &collections_method, NULL, tag);
}

/* ---- fetch ---- */

struct fetch_arguments {
    const char *collection;
    int64_t count; /* of the ids, or a page's limit */
    struct array ids;
    bool is_page;
    int64_t after;
    struct collection_name name; /* from prepare_fetch() on */
};

static gputopk_status prepare_fetch(struct call *call, struct failure *failure)
{
    struct fetch_arguments *fetch = call->arguments;
    if (option_copy_name("collection", fetch->collection, &fetch->name, failure) ||
        option_check_count(fetch->is_page ? "limit" : "count", fetch->count, failure)) {
        return failure->status;
    }
    if (fetch->is_page) {
        return GPUTOPK_OK;
    }
    call->arrays = &fetch->ids;
    call->array_count = 1;
    if (array_measure(&fetch->ids, fetch->count, 1, 0, sizeof(int64_t), failure) ||
        array_require(&fetch->ids, failure)) {
        return failure->status;
    }
    return call_hold(call, 0, 1, failure);
}

static void encode_fetch(const void *arguments, struct outgoing *request)
{
    const struct fetch_arguments *fetch = arguments;
    writer_string(encode_field(request, "collection"), fetch->name.text);
    if (!fetch->is_page) {
        encode_array(encode_field(request, "ids"), &fetch->ids);
        return;
    }
    msgpack_pack_int64(&encode_field(request, "limit")->packer, fetch->count);
    if (fetch->after >= 0) {
        msgpack_pack_int64(&encode_field(request, "after")->packer, fetch->after);
    }
}

static gputopk_status read_vectors(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    return replies_read_vectors(bytes, &call->result, failure);
}

static const struct call_method fetch_method = {{"fetch", .may_repeat = true, read_vectors},
                                                sizeof(struct fetch_arguments),
                                                prepare_fetch,
                                                .encode = encode_fetch};

gputopk_status gputopk_fetch(gputopk_client *client, const char *collection, const int64_t *ids,
                             int64_t count, gputopk_result **result)
{
    struct fetch_arguments fetch = {collection, count, .ids = {"ids", .address = ids}};
    return pipeline_call(client, &fetch_method, &fetch, result);
}

gputopk_status gputopk_submit_fetch(gputopk_client *client, const char *collection, const int64_t *ids,
                                    int64_t count, uint64_t tag)
{
    const struct fetch_arguments fetch = {collection, count, .ids = {"ids", .address = ids}};
    return pipeline_submit(client, &fetch_method, &fetch, tag);
}

gputopk_status gputopk_fetch_page(gputopk_client *client, const char *collection, int64_t after,
                                  int64_t limit, gputopk_result **result)
{
    struct fetch_arguments fetch = {collection, limit, .is_page = true, .after = after};
    return pipeline_call(client, &fetch_method, &fetch, result);
}

gputopk_status gputopk_submit_fetch_page(gputopk_client *client, const char *collection, int64_t after,
                                         int64_t limit, uint64_t tag)
{
    const struct fetch_arguments fetch = {collection, limit, .is_page = true, .after = after};
    return pipeline_submit(client, &fetch_method, &fetch, tag);
}
