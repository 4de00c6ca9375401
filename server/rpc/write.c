/* The methods upsert and delete. */
#include "server/base/container.h"
#include "server/rpc/collection_call.h"

struct write_call {
    struct array_call base;
    struct collection *collection;
    struct write_request request;
    struct order order;
};

static struct write_call *of_call(struct array_call *call)
{
    return (struct write_call *)call;
}

static bool is_upsert(const struct array_call *call)
{
    return call->method == &upsert_method;
}

static void decode(struct array_call *call)
{
    struct write_request *request = &of_call(call)->request;
    if ((is_upsert(call) ? upsert_decode : delete_decode)(&call->delivery.message, call->workspace->data,
                                                          request, &call->failure)) {
        collection_call_expect(call, &request->vectors);
    }
}

static void bind_region(struct array_call *call, const struct region_view *views)
{
    vectors_bind(&of_call(call)->request.vectors, views, &call->failure);
}

static bool admit(struct array_call *call)
{
    struct write_call *self = of_call(call);
    struct collection *collection = collection_call_find(call, &self->request.collection);
    if (!collection ||
        (is_upsert(call) && !upsert_fit(&self->request, &collection->settings, &call->failure)) ||
        !turn_allows_write(call->call.session, collection)) {
        return false;
    }
    call->needs.result_size = collection_call_download_size(call, &self->request.vectors);
    self->collection = collection_hold(collection);
    return true;
}

static void release(struct array_call *call)
{
    collection_release(&of_call(call)->collection);
}

static void place(struct array_call *call)
{
    if (call->call.result) {
        collection_call_download(call, &of_call(call)->request.vectors, call->call.result->data);
    }
}

static void on_written(struct order *order)
{
    struct array_call *call = &CONTAINER_OF(order, struct write_call, order)->base;
    if (order->failure.status != GPUTOPK_OK) {
        call->failure = order->failure;
    }
    turn_end_write(call->call.session);
    array_call_finish(call);
}

static void run(struct array_call *call)
{
    struct write_call *self = of_call(call);
    const struct write_request *request = &self->request;
    self->order = (struct order){.kind = is_upsert(call) ? ORDER_UPSERT : ORDER_DELETE,
                                 .dtype = request->vectors.dtype,
                                 .ids = request->ids,
                                 .vectors = request->vectors.data,
                                 .attributes = request->attributes,
                                 .done = on_written};
    call->call.is_write = true;
    turn_begin_write(call->call.session, self->collection);
    collection_submit(self->collection, &self->order);
}

static void encode(struct array_call *call)
{
    const struct order *order = &of_call(call)->order;
    const struct reply_entry entries[] = {{"deleted", (uint64_t)order->deleted},
                                          {"count", (uint64_t)order->count},
                                          {"version", order->version}};
    reply_numbers(&call->call.reply, call->call.id, entries + is_upsert(call), 3 - is_upsert(call));
}

#define WRITE_METHOD                                                                                         \
    {                                                                                                        \
        .tally = TALLY_NONE, .size = sizeof(struct write_call), .reference_count = 1, .first_output = 1,     \
        .workspace_size = collection_workspace_size, .is_slow_to_decode = collection_is_slow_to_decode,      \
        .decode = decode, .bind = bind_region, .admit = admit, .release = release, .place = place,           \
        .run = run, .encode = encode,                                                                        \
    }

const struct array_method upsert_method = WRITE_METHOD, delete_method = WRITE_METHOD;
