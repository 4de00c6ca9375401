#include "proto/reply.h"

#include "proto/names.h"
#include "proto/writer.h"

#include <stdio.h>
#include <string.h>

#define REPLY_TYPE 1

/* Room for the longest code, and the colon and space after it. */
#define CODE_SIZE 24

_Static_assert(REPLY_TEXT_SIZE >= FAILURE_TEXT_SIZE + CODE_SIZE + 11, "a failure and its envelope must fit");

static int pack_envelope(msgpack_packer *packer, uint32_t id)
{
    return msgpack_pack_array(packer, 4) || msgpack_pack_uint8(packer, REPLY_TYPE) ||
           msgpack_pack_uint32(packer, id);
}

int reply_pack_head(struct msgpack_packer *packer, uint32_t id)
{
    return pack_envelope(packer, id) || msgpack_pack_nil(packer);
}

static gputopk_status wire_code(gputopk_status status)
{
    if (status == GPUTOPK_NO_MEMORY) {
        return GPUTOPK_OVERLOADED;
    }
    if (status == GPUTOPK_DEVICE_ERROR) {
        return GPUTOPK_UNAVAILABLE;
    }
    return name_of(NAMES_CODE, status) ? status : GPUTOPK_INTERNAL;
}

void reply_failure(struct reply *reply, uint32_t id, const struct failure *failure)
{
    char text[CODE_SIZE + FAILURE_TEXT_SIZE];
    snprintf(text, sizeof text, "%s: %s", gputopk_status_name(wire_code(failure->status)), failure->text);
    struct writer writer;
    writer_start(&writer, reply, reply->text, sizeof reply->text);
    pack_envelope(&writer.packer, id);
    writer_string(&writer, text);
    msgpack_pack_nil(&writer.packer);
    writer_finish(&writer);
}

static void start_success(struct writer *writer, struct reply *reply, uint32_t id)
{
    writer_start(writer, reply, reply->text, sizeof reply->text);
    reply_pack_head(&writer->packer, id);
}

void reply_pong(struct reply *reply, uint32_t id)
{
    struct writer writer;
    start_success(&writer, reply, id);
    writer_string(&writer, "pong");
    writer_finish(&writer);
}

void reply_true(struct reply *reply, uint32_t id)
{
    struct writer writer;
    start_success(&writer, reply, id);
    msgpack_pack_true(&writer.packer);
    writer_finish(&writer);
}

void reply_region(struct reply *reply, uint32_t id, uint64_t region, uint64_t size)
{
    struct writer writer;
    start_success(&writer, reply, id);
    msgpack_pack_map(&writer.packer, 2);
    writer_string(&writer, "region");
    msgpack_pack_uint64(&writer.packer, region);
    writer_string(&writer, "size");
    msgpack_pack_uint64(&writer.packer, size);
    writer_finish(&writer);
}

void reply_copy(const struct reply *reply, void *out)
{
    for (unsigned i = 0; i < reply->piece_count; i++) {
        out = mempcpy(out, reply->pieces[i].iov_base, reply->pieces[i].iov_len);
    }
}
