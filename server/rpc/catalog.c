#include "server/rpc/catalog.h"

#include "proto/names.h"
#include "server/base/container.h"
#include "server/base/log.h"
#include "server/rpc/packing.h"
#include "server/rpc/session.h"

#include <inttypes.h>

/* ---- Descriptions ---- */

/* An empty collection lies where its first vectors would go if there is room. */
static const char *location_of(const struct snapshot *snapshot, const struct storage *storage)
{
    static const char *const names[] = {
        [PLACED_WHOLE] = "gpu", [PLACED_CODES] = "gpu_codes", [PLACED_NOWHERE] = "cpu"};
    enum placement best = storage->gpu_count && !snapshot->count ? PLACED_WHOLE : PLACED_NOWHERE;
    enum placement worst = snapshot->count ? PLACED_WHOLE : best;
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        enum placement placement = snapshot->slices[i].placement;
        best = placement < best ? placement : best;
        worst = placement > worst ? placement : worst;
    }
    return worst == PLACED_NOWHERE && best != worst ? "mixed" : names[worst];
}

static void pack_gpus(msgpack_packer *packer, const struct snapshot *snapshot, const struct engine *engine)
{
    uint32_t used = 0;
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        used |= snapshot->slices[i].gpu == ENGINE_HOST ? 0 : 1U << snapshot->slices[i].gpu;
    }
    msgpack_pack_array(packer, (size_t)__builtin_popcount(used));
    for (; used; used &= used - 1) {
        msgpack_pack_int(packer, engine_gpu_at(engine, (size_t)__builtin_ctz(used))->ordinal);
    }
}

static void pack_description(msgpack_packer *packer, const void *subject)
{
    const struct collection *collection = subject;
    const struct collection_settings *settings = &collection->settings;
    const struct snapshot *snapshot = collection->snapshot;
    const struct store *store = collection->store;
    msgpack_pack_map(packer, 12);
    pack_text_entry(packer, "name", settings->name.text);
    pack_number_entry(packer, "dimension", settings->dimension);
    pack_text_entry(packer, "metric", name_of(NAMES_METRIC, settings->metric));
    pack_text_entry(packer, "dtype", name_of(NAMES_DTYPE, settings->dtype));
    pack_text(packer, "attributes");
    msgpack_pack_array(packer, settings->attribute_count);
    for (uint32_t i = 0; i < settings->attribute_count; i++) {
        pack_text(packer, settings->attributes[i].text);
    }
    pack_number_entry(packer, "count", (uint64_t)snapshot->count);
    pack_number_entry(packer, "version", snapshot->version);
    pack_text(packer, "durable");
    (store->folder ? msgpack_pack_true : msgpack_pack_false)(packer);
    pack_number_entry(packer, "host_bytes", snapshot->host_bytes);
    pack_number_entry(packer, "gpu_bytes", snapshot->gpu_bytes);
    pack_text_entry(packer, "location", location_of(snapshot, &store->storage));
    pack_text(packer, "gpus");
    pack_gpus(packer, snapshot, store->storage.engine);
}

static void pack_descriptions(msgpack_packer *packer, const void *subject)
{
    const struct store *store = subject;
    msgpack_pack_array(packer, store->count);
    for (size_t i = 0; i < store->count; i++) {
        pack_description(packer, store->collections[i]);
    }
}

gputopk_status catalog_list(struct call *call, const struct message *message, struct failure *failure)
{
    (void)message;
    return packing_answer(call, pack_descriptions, call->session->service->store, failure);
}

/* ---- create ---- */

static gputopk_status check_same(const struct collection_settings *had,
                                 const struct collection_settings *asked, struct failure *failure)
{
    bool same = had->attribute_count == asked->attribute_count;
    for (uint32_t i = 0; same && i < had->attribute_count; i++) {
        same = strcmp(had->attributes[i].text, asked->attributes[i].text) == 0;
    }
    if (same && had->dimension == asked->dimension && had->metric == asked->metric &&
        had->dtype == asked->dtype) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_ALREADY_EXISTS,
                       "collection: %s has dimension %" PRIu32 ", metric %s, dtype %s and %s attributes",
                       had->name.text, had->dimension, name_of(NAMES_METRIC, had->metric),
                       name_of(NAMES_DTYPE, had->dtype), same ? "the same" : "other");
}

static void on_created(void *context, struct collection *collection, const struct failure *failure)
{
    struct call *call = context;
    struct failure lack;
    turn_end_write(call->session);
    session_resume(call->session);
    if (!collection) {
        call_fail(call, failure);
        return;
    }
    log_limited(LOG_LEVEL_INFO, "%s created %s", call->session->name, collection->settings.name.text);
    if (packing_answer(call, pack_description, collection, &lack) != GPUTOPK_OK) {
        failure_set(&lack, GPUTOPK_INTERNAL,
                    "it was created, but the daemon has no memory for its description");
        call_fail(call, &lack);
    }
}

/* The requests after it may name the collection, so they wait until it is there or gone. */
static void begin_change(struct call *call)
{
    call->is_write = true;
    turn_begin_write(call->session, NULL);
    session_pause(call->session);
}

gputopk_status catalog_create(struct call *call, const struct message *message, struct failure *failure)
{
    struct store *store = call->session->service->store;
    struct creation creation = {.done = on_created, .context = call};
    if (!create_decode(message, &creation.settings, failure)) {
        return failure->status;
    }
    const struct collection *found = store_find(store, &creation.settings.name);
    if (found) {
        return check_same(&found->settings, &creation.settings, failure) == GPUTOPK_OK
                   ? packing_answer(call, pack_description, found, failure)
                   : failure->status;
    }
    if (store_check_count(store->count, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    begin_change(call);
    store_create(store, &creation);
    return GPUTOPK_OK;
}

/* ---- drop ---- */

/* It lies in the call's result. */
struct dropping {
    struct call *call;
    struct collection_name name;
    struct order order;
};

/* Another client's drop may have come first. */
static void on_dropped(struct order *order)
{
    const struct dropping *dropping = CONTAINER_OF(order, struct dropping, order);
    struct call *call = dropping->call;
    struct failure failure = order->failure;
    turn_end_write(call->session);
    session_resume(call->session);
    if (failure.status == GPUTOPK_OK) {
        log_limited(LOG_LEVEL_INFO, "%s dropped %s", call->session->name, dropping->name.text);
    } else if (failure.status != GPUTOPK_NOT_FOUND) {
        call_fail(call, &failure);
        return;
    }
    reply_boolean(&call->reply, call->id, failure.status == GPUTOPK_OK);
    call_send(call);
}

gputopk_status catalog_drop(struct call *call, const struct message *message, struct failure *failure)
{
    struct service *service = call->session->service;
    struct collection_name name;
    if (!drop_decode(message, &name, failure)) {
        return failure->status;
    }
    struct collection *collection = store_find(service->store, &name);
    if (!collection && store_find_unloaded(service->store, &name)) {
        return store_explain_absence(service->store, &name, failure);
    }
    if (!collection) {
        reply_boolean(&call->reply, call->id, false);
        call_send(call);
        return GPUTOPK_OK;
    }
    call->result = block_create(service->blocks, sizeof(struct dropping), BLOCK_FOR_HOST);
    if (!call->result) {
        return failure_set(failure, GPUTOPK_OVERLOADED,
                           "the daemon has no memory for this request now; try again");
    }
    struct dropping *dropping = (struct dropping *)call->result->data;
    *dropping = (struct dropping){call, name, {.kind = ORDER_DROP, .done = on_dropped}};
    begin_change(call);
    collection_submit(collection, &dropping->order);
    return GPUTOPK_OK;
}
