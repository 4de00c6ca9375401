/* The decoders of the methods on collections, in memory of exactly the sizes that they state. Each request is
 * fitted to one collection, its arrays are read, and the largest reply is encoded. Input: as for message.h.
 */
#include "proto/collection/requests.h"
#include "tests/fuzz/message.h"

enum { REGION_BYTES = 1024, STORED = 5 };

static const struct collection_settings settings = {.name = {"docs"},
                                                    .dimension = 2,
                                                    .metric = GPUTOPK_DOT,
                                                    .dtype = GPUTOPK_FLOAT16,
                                                    .attribute_count = 2,
                                                    .attributes = {{"a"}, {"b"}}};

static _Alignas(PROTO_ALIGNMENT) uint8_t region[REGION_BYTES];
static const struct region_view view = {region, REGION_BYTES, TOPK_HOST, 1};

static bool bind(struct vectors *vectors, struct failure *failure)
{
    return !vectors->reference.present || vectors_bind(vectors, &view, failure);
}

static void check_vectors(const struct vectors *vectors)
{
    fuzz_read(vectors->data,
              (size_t)vectors->count * settings.dimension * gputopk_dtype_size(vectors->dtype));
}

static void check_integers(struct integers integers)
{
    fuzz_read(integers.items, integers.count * sizeof *integers.items);
}

static void check_set(struct integers set)
{
    check_integers(set);
    for (size_t i = 1; i < set.count; i++) {
        REQUIRE(set.items[i - 1] < set.items[i]);
    }
}

static bool upsert(const struct message *message, void *workspace, struct failure *failure)
{
    struct write_request request;
    if (!upsert_decode(message, workspace, &request, failure) || !bind(&request.vectors, failure) ||
        !upsert_fit(&request, &settings, failure)) {
        return false;
    }
    REQUIRE((size_t)request.vectors.count == request.ids.count);
    check_vectors(&request.vectors);
    check_integers(request.ids);
    for (uint32_t i = 0; i < settings.attribute_count; i++) {
        check_integers((struct integers){request.attributes[i], request.ids.count});
    }
    return true;
}

static bool fetch(const struct message *message, void *workspace, struct failure *failure)
{
    struct fetch_request request;
    size_t size = 0;
    if (!fetch_decode(message, workspace, &request, failure) ||
        !fetched_size(&settings, (int64_t)request.ids.count, FUZZ_MAX_REPLY_BYTES, &size, failure)) {
        return false;
    }
    check_integers(request.ids);
    void *memory = fuzz_allocate(size);
    struct fetched fetched = fetched_place(&settings, (int64_t)request.ids.count, memory);
    fetched.count = fetched.capacity;
    struct reply reply;
    REQUIRE(fetched_reply(&fetched, &settings, UINT32_MAX, &reply, failure) == GPUTOPK_OK);
    fuzz_check_reply(&reply);
    free(memory);
    return true;
}

static void reply_to_search(struct matches *matches, size_t size)
{
    void *memory = memset(fuzz_allocate(size), 0x7e, size);
    matches_place(matches, memory);
    for (int64_t query = 0; query < matches->query_count; query++) {
        matches->counts[query] = matches->width;
    }
    fuzz_read(matches->ids, (size_t)(matches->query_count * matches->width) * sizeof *matches->ids);
    fuzz_read(matches->scores, (size_t)(matches->query_count * matches->width) * sizeof *matches->scores);
    matches->version = UINT64_MAX;
    struct reply reply;
    REQUIRE(matches_reply(matches, UINT32_MAX, &reply, &(struct failure){0}) == GPUTOPK_OK);
    fuzz_check_reply(&reply);
    free(memory);
}

static bool search(const struct message *message, void *workspace, struct failure *failure)
{
    struct search_request request;
    struct matches matches;
    const struct region_view views[SEARCH_SLOTS] = {view, view, view};
    size_t size = 0;
    if (!search_decode(message, workspace, &request, failure) || !search_bind(&request, views, failure) ||
        !search_fit(&request, &settings, failure) ||
        !matches_size(&matches, &request, STORED, FUZZ_MAX_REPLY_BYTES, &size, failure)) {
        return false;
    }
    check_vectors(&request.queries);
    check_set(request.excluded);
    for (int64_t query = 0; request.each_excluded && query < request.queries.count; query++) {
        check_set(request.each_excluded[query]);
    }
    for (uint32_t i = 0; i < request.condition_count; i++) {
        REQUIRE(request.conditions[i].column <= settings.attribute_count);
        check_set(request.conditions[i].among);
    }
    reply_to_search(&matches, size);
    return true;
}

static bool decode(const struct message *message, void *workspace, struct failure *failure)
{
    if (fuzz_is_named(message, "create")) {
        return create_decode(message, &(struct collection_settings){0}, failure);
    }
    if (fuzz_is_named(message, "drop")) {
        return drop_decode(message, &(struct collection_name){0}, failure);
    }
    if (fuzz_is_named(message, "delete")) {
        struct write_request request = {0};
        bool is_decoded = delete_decode(message, workspace, &request, failure);
        check_integers(request.ids);
        return is_decoded;
    }
    if (fuzz_is_named(message, "fetch")) {
        return fetch(message, workspace, failure);
    }
    return (fuzz_is_named(message, "upsert") ? upsert : search)(message, workspace, failure);
}

static void serve(struct message *message, const uint8_t *kept)
{
    uint8_t *bytes = fuzz_copy(kept, message->summary.kept);
    message->bytes = bytes;
    void *workspace = fuzz_allocate(collection_workspace_size(message));
    struct failure failure;
    if (!decode(message, workspace, &failure)) {
        fuzz_check_failure(&failure);
    }
    free(workspace);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_deliver(bytes, size, serve);
    return 0;
}
