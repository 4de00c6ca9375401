/* The method fetch. Ids are looked up by the collection's writer, and a page is read from its snapshot. */
#include "server/store/fetch.h"

#include "server/base/container.h"
#include "server/base/sizes.h"
#include "server/rpc/collection_call.h"

/* An errand reads so many ids in about a millisecond. */
enum { MAX_BRIEF_ROWS = 1 << 17 };

struct fetch_call {
    struct array_call base;
    struct collection *collection;
    struct snapshot *snapshot; /* for a page */
    struct fetch_request request;
    struct fetched fetched;
    struct order order;
};

static struct fetch_call *of_call(struct array_call *call)
{
    return (struct fetch_call *)call;
}

static void decode(struct array_call *call)
{
    call->needs.keeps_workspace = true;
    fetch_decode(&call->delivery.message, call->workspace->data, &of_call(call)->request, &call->failure);
}

static bool admit(struct array_call *call)
{
    struct fetch_call *self = of_call(call);
    const struct fetch_request *request = &self->request;
    struct collection *collection = collection_call_find(call, &request->collection);
    if (!collection) {
        return false;
    }
    size_t rows =
        request->is_page ? size_min(request->limit, (size_t)collection->snapshot->count) : request->ids.count;
    self->fetched.capacity = (int64_t)rows;
    if (!fetched_size(&collection->settings, self->fetched.capacity, array_call_max_reply_bytes(call),
                      &call->needs.result_size, &call->failure)) {
        return false;
    }
    self->collection = collection_hold(collection);
    self->snapshot = request->is_page ? snapshot_hold(collection->snapshot) : NULL;
    return true;
}

static void release(struct array_call *call)
{
    snapshot_drop(&of_call(call)->snapshot);
    collection_release(&of_call(call)->collection);
}

static void read_page(struct errand *errand)
{
    struct fetch_call *self = CONTAINER_OF(errand, struct fetch_call, base.errand);
    fetch_page(self->snapshot, self->request.after, &self->fetched);
}

static void on_page_read(struct errand *errand)
{
    array_call_finish(CONTAINER_OF(errand, struct array_call, errand));
}

static void on_looked_up(struct order *order)
{
    struct array_call *call = &CONTAINER_OF(order, struct fetch_call, order)->base;
    call->failure = order->failure;
    array_call_finish(call);
}

static void run(struct array_call *call)
{
    struct fetch_call *self = of_call(call);
    self->fetched =
        fetched_place(&self->collection->settings, self->fetched.capacity, call->call.result->data);
    if (self->snapshot) {
        bool is_brief = self->snapshot->rows <= MAX_BRIEF_ROWS && call->needs.result_size <= 4 * MIB;
        mailbox_run(array_call_service(call)->mailbox, &call->errand,
                    is_brief ? ERRAND_BRIEF : ERRAND_LONG_LIST, read_page, on_page_read);
    } else {
        self->order = (struct order){
            .kind = ORDER_FETCH, .ids = self->request.ids, .fetched = &self->fetched, .done = on_looked_up};
        collection_submit(self->collection, &self->order);
    }
}

static void encode(struct array_call *call)
{
    struct fetch_call *self = of_call(call);
    fetched_reply(&self->fetched, &self->collection->settings, call->call.id, &call->call.reply,
                  &call->failure);
}

const struct array_method fetch_method = {
    .tally = TALLY_NONE,
    .size = sizeof(struct fetch_call),
    .workspace_size = collection_workspace_size,
    .is_slow_to_decode = collection_is_slow_to_decode,
    .decode = decode,
    .admit = admit,
    .release = release,
    .run = run,
    .encode = encode,
};
