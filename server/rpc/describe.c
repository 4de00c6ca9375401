#include "server/rpc/describe.h"

#include "proto/names.h"
#include "proto/topk.h"
#include "server/rpc/methods.h"
#include "server/rpc/packing.h"
#include "server/rpc/readings.h"

#include <string.h>

/* A list of what `name_at` returns before its first NULL. */
static void pack_names_entry(msgpack_packer *packer, const char *key, const char *(*name_at)(size_t index))
{
    size_t count = 0;
    while (name_at(count)) {
        count++;
    }
    pack_text(packer, key);
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        pack_text(packer, name_at(i));
    }
}

static const char *dtype_at(size_t index)
{
    return name_of(NAMES_DTYPE, (uint32_t)index + 1);
}

static void pack_backends(msgpack_packer *packer, const struct engine *engine)
{
    bool gpu = engine_has_backend(engine, GPUTOPK_BACKEND_GPU);
    bool cpu = engine_has_backend(engine, GPUTOPK_BACKEND_CPU);
    msgpack_pack_array(packer, (size_t)gpu + cpu);
    if (gpu) {
        pack_text(packer, "gpu");
    }
    if (cpu) {
        pack_text(packer, "cpu");
    }
}

static void pack_gpu(msgpack_packer *packer, const struct engine_gpu *gpu)
{
    char uuid[48] = "GPU"; /* as nvidia-smi spells it */
    for (size_t i = 0, used = strlen(uuid); i < ENGINE_UUID_SIZE; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        used += (size_t)snprintf(uuid + used, sizeof uuid - used, "%s%02x", dash ? "-" : "", gpu->uuid[i]);
    }
    char capability[24];
    snprintf(capability, sizeof capability, "%d.%d", gpu->major, gpu->minor);

    msgpack_pack_map(packer, 6);
    pack_number_entry(packer, "ordinal", (uint64_t)gpu->ordinal);
    pack_text_entry(packer, "name", gpu->name);
    pack_text_entry(packer, "uuid", uuid);
    pack_text_entry(packer, "compute_capability", capability);
    pack_number_entry(packer, "memory", gpu->memory_total);
    pack_number_entry(packer, "memory_limit", gpu->memory_limit);
}

static void pack_limits(msgpack_packer *packer, const struct service *service)
{
    const struct options *options = service->options;
    const struct {
        const char *name;
        uint64_t value;
    } limits[] = {
        {"max_request_size", options->max_request_bytes},
        {"max_request_memory", service_max_request_memory(service)},
        {"max_plain_numbers", PROTO_MAX_PLAIN_NUMBERS},
        {"max_nesting", PROTO_MAX_NESTING},
        {"max_size_before_auth", PROTO_MAX_BYTES_BEFORE_AUTH},
        {"max_row_elements", PROTO_MAX_ROW_ELEMENTS},
        {"max_empty_rows", PROTO_MAX_EMPTY_ROWS},
        {"max_regions", PROTO_MAX_REGIONS},
        {"max_host_memory", options->max_host_bytes},
        {"max_gpu_memory",
         engine_gpu_count(service->engine) ? engine_gpu_at(service->engine, 0)->memory_limit : 0},
        {"max_collections", STORE_MAX_COLLECTIONS},
        {"max_collection_memory", service->store->storage.host.size},
        {"max_collection_gpu_memory", service->store->storage.gpus[0].size},
        {"max_backlog", options->max_backlog_bytes},
        {"max_in_flight", SESSION_MAX_RUNNING},
        {"max_connections", options->max_connections},
        {"max_batch", options->max_batch},
        {"io_timeout_ms", options->io_timeout_ms},
        {"auth_timeout_ms", options->auth_timeout_ms},
    };
    msgpack_pack_map(packer, sizeof limits / sizeof *limits);
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        pack_number_entry(packer, limits[i].name, limits[i].value);
    }
}

static void pack_info(msgpack_packer *packer, const void *subject)
{
    const struct service *service = subject;
    msgpack_pack_map(packer, 9);
    pack_text_entry(packer, "version", GPUTOPK_VERSION);
    pack_number_entry(packer, "protocol", PROTO_VERSION);
    pack_text(packer, "backends");
    pack_backends(packer, service->engine);
    pack_text(packer, "devices");
    msgpack_pack_array(packer, engine_gpu_count(service->engine));
    for (size_t i = 0; i < engine_gpu_count(service->engine); i++) {
        pack_gpu(packer, engine_gpu_at(service->engine, i));
    }
    pack_number_entry(packer, "cpu_threads", engine_cpu_threads(service->engine));
    pack_names_entry(packer, "methods", method_name_at);
    pack_names_entry(packer, "dtypes", dtype_at);
    pack_names_entry(packer, "fields", topk_field_name);
    pack_text(packer, "limits");
    pack_limits(packer, service);
}

static void pack_stats(msgpack_packer *packer, const void *subject)
{
    const struct readings *readings = subject;
    msgpack_pack_map(packer, readings->count);
    for (size_t i = 0; i < readings->count; i++) {
        pack_number_entry(packer, readings->items[i].key, readings->items[i].value);
    }
}

gputopk_status describe_ping(struct call *call, const struct message *message, struct failure *failure)
{
    (void)message, (void)failure;
    reply_pong(&call->reply, call->id);
    call_send(call);
    return GPUTOPK_OK;
}

gputopk_status describe_info(struct call *call, const struct message *message, struct failure *failure)
{
    (void)message;
    return packing_answer(call, pack_info, call->session->service, failure);
}

gputopk_status describe_stats(struct call *call, const struct message *message, struct failure *failure)
{
    (void)message;
    struct readings readings;
    readings_take(call->session->service, &readings);
    return packing_answer(call, pack_stats, &readings, failure);
}
