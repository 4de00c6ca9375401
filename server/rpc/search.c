/* The method search. */
#include "server/base/container.h"
#include "server/rpc/collection_call.h"

/* Importing so many elements of queries takes as long as writing one plain number. */
enum { ELEMENTS_PER_NUMBER = 32 };

/* The call's result holds the matches, and then any queries that were brought from a GPU. */
struct search_call {
    struct array_call base;
    struct search search;
    struct matches matches;
    size_t matches_size;
    uint64_t writes_sent; /* by its session, before it */
    struct search_request request;
};

static struct search_call *of_call(struct array_call *call)
{
    return (struct search_call *)call;
}

static struct search_call *of_search(const struct search *search)
{
    return CONTAINER_OF(search, struct search_call, search);
}

static void decode(struct array_call *call)
{
    struct search_request *request = &of_call(call)->request;
    if (search_decode(&call->delivery.message, call->workspace->data, request, &call->failure)) {
        collection_call_expect(call, &request->queries);
        call->needs.references = request->references;
    }
}

static void bind_region(struct array_call *call, const struct region_view *views)
{
    search_bind(&of_call(call)->request, views, &call->failure);
}

static bool admit(struct array_call *call)
{
    struct search_call *self = of_call(call);
    struct search_request *request = &self->request;
    struct collection *collection = collection_call_find(call, &request->collection);
    if (!collection || !search_fit(request, &collection->settings, &call->failure) ||
        engine_check_backend(array_call_service(call)->engine, request->backend, &call->failure) !=
            GPUTOPK_OK ||
        !matches_size(&self->matches, request, collection->snapshot->count, array_call_max_reply_bytes(call),
                      &self->matches_size, &call->failure)) {
        return false;
    }
    const struct engine_memory *place = array_call_place(call, SEARCH_QUERIES);
    self->search = (struct search){.collection = collection_hold(collection),
                                   .snapshot = snapshot_hold(collection->snapshot),
                                   .request = request,
                                   .queries_place = place && !place->on_gpu ? place : NULL,
                                   .matches = &self->matches,
                                   .failure = &call->failure,
                                   .deadline_ns = call->deadline_ns};
    self->writes_sent = call->call.session->turn.writes_sent;
    uint64_t elements = (uint64_t)request->queries.count * collection->settings.dimension;
    call->needs.placed_numbers =
        self->matches.width ? 0 : elements / ELEMENTS_PER_NUMBER + (uint64_t)request->queries.count;
    call->needs.plain_numbers = matches_plain_numbers(&self->matches);
    call->needs.result_size = self->matches_size + collection_call_download_size(call, &request->queries);
    call->needs.working_size = scheduler_working_size(&array_call_service(call)->scheduler, &self->search);
    return true;
}

static void release(struct array_call *call)
{
    snapshot_drop(&of_call(call)->search.snapshot);
    collection_release(&of_call(call)->search.collection);
}

/* Scans check the queries as they take them, so the first starts at once. A search without winners has none.
 */
static void place(struct array_call *call)
{
    struct search_call *self = of_call(call);
    matches_place(&self->matches, call->call.result->data);
    collection_call_download(call, &self->request.queries, call->call.result->data + self->matches_size);
    float vector[COLLECTION_MAX_DIMENSION];
    for (int64_t i = 0;
         !self->matches.width && i < self->matches.query_count && call->failure.status == GPUTOPK_OK; i++) {
        self->matches.counts[i] = 0;
        if (!search_import_query(&self->search, i, vector)) {
            search_refuse_query(&self->search, i);
        }
    }
}

static bool is_wanted(const struct search *search)
{
    return call_is_wanted(&of_search(search)->base.call);
}

static bool may_see_later_writes(const struct search *search)
{
    const struct search_call *self = of_search(search);
    return self->base.call.session->turn.writes_sent == self->writes_sent;
}

static void on_searched(struct search *search)
{
    struct array_call *call = &of_search(search)->base;
    call->ran_on = search->matches->backend;
    call->started_ns = search->started_ns;
    call->ended_ns = uv_hrtime();
    array_call_finish(call);
}

static void run(struct array_call *call)
{
    static const struct search_owner owner = {is_wanted, may_see_later_writes, on_searched};
    of_call(call)->search.owner = &owner;
    scheduler_submit(&array_call_service(call)->scheduler, &of_call(call)->search);
}

static void encode(struct array_call *call)
{
    matches_reply(&of_call(call)->matches, call->call.id, &call->call.reply, &call->failure);
}

const struct array_method search_method = {
    .tally = TALLY_SEARCH,
    .size = sizeof(struct search_call),
    .reference_count = SEARCH_SLOTS,
    .first_output = SEARCH_OUT_IDS,
    .workspace_size = collection_workspace_size,
    .is_slow_to_decode = collection_is_slow_to_decode,
    .decode = decode,
    .bind = bind_region,
    .admit = admit,
    .release = release,
    .place = place,
    .run = run,
    .encode = encode,
};
