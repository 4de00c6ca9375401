#include "server/rpc/collection_call.h"

#include "server/engine/depot.h"

struct collection *collection_call_find(struct array_call *call, const struct collection_name *name)
{
    const struct store *store = array_call_service(call)->store;
    struct collection *collection = store_find(store, name);
    if (!collection) {
        store_explain_absence(store, name, &call->failure);
    }
    return collection;
}

void collection_call_expect(struct array_call *call, const struct vectors *vectors)
{
    call->needs.keeps_workspace = true;
    call->needs.data_bytes = vectors->size;
    call->needs.references = vectors->reference.present ? &vectors->reference : NULL;
}

static bool lies_on_gpu(const struct array_call *call, const struct vectors *vectors)
{
    return vectors->size && array_call_place(call, 0) && array_call_place(call, 0)->on_gpu;
}

size_t collection_call_download_size(struct array_call *call, const struct vectors *vectors)
{
    if (!lies_on_gpu(call, vectors)) {
        return 0;
    }
    call->needs.placed_numbers += ARRAY_CALL_MAX_NUMBERS_ON_LOOP + vectors->size;
    return round_to_alignment(vectors->size);
}

bool collection_call_download(struct array_call *call, struct vectors *vectors, void *memory)
{
    if (!lies_on_gpu(call, vectors)) {
        return true;
    }
    struct depot *depot = engine_depot_of(array_call_service(call)->engine, array_call_place(call, 0));
    const void *on_gpu = vectors->data;
    vectors->data = memory;
    return depot_copy(depot, DEVICE_FROM_GPU, memory, on_gpu, vectors->size, &call->failure) == GPUTOPK_OK;
}
