#include "server/rpc/packing.h"

#include "server/rpc/session.h"

#include <string.h>

/* Where a packer writes. Without `bytes` it only measures. */
struct sink {
    uint8_t *bytes;
    size_t size;
};

static int sink_write(void *context, const char *bytes, size_t size)
{
    struct sink *sink = context;
    if (sink->bytes) {
        memcpy(sink->bytes + sink->size, bytes, size);
    }
    sink->size += size;
    return 0;
}

static size_t pack_reply(void *bytes, uint32_t id, result_packer *pack, const void *subject)
{
    struct sink sink = {.bytes = bytes};
    msgpack_packer packer;
    msgpack_packer_init(&packer, &sink, sink_write);
    reply_pack_head(&packer, id);
    pack(&packer, subject);
    return sink.size;
}

gputopk_status packing_answer(struct call *call, result_packer *pack, const void *subject,
                              struct failure *failure)
{
    size_t size = pack_reply(NULL, call->id, pack, subject);
    call->result = block_create(call->session->service->blocks, size, BLOCK_FOR_HOST);
    if (!call->result) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "the daemon has no memory for the reply; try again");
    }
    pack_reply(call->result->data, call->id, pack, subject);
    reply_borrow(&call->reply, call->result->data, size);
    call_set_held(call, size);
    call_send(call);
    return GPUTOPK_OK;
}

void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

void pack_text_entry(msgpack_packer *packer, const char *key, const char *text)
{
    pack_text(packer, key);
    pack_text(packer, text);
}

void pack_number_entry(msgpack_packer *packer, const char *key, uint64_t number)
{
    pack_text(packer, key);
    msgpack_pack_uint64(packer, number);
}
