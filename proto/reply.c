#include "proto/reply.h"

#include "proto/writer.h"

#include <stdio.h>

#define REPLY_TYPE 1

/* Room for the longest code, and the colon and space after it. */
#define CODE_SIZE 24
#define CODE_FITS(constant, name) _Static_assert(sizeof(name ": ") <= CODE_SIZE, "a code must fit");
GPUTOPK_STATUSES(CODE_FITS)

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

size_t reply_room_size(unsigned arrays, size_t text_size)
{
    return WRITER_FRAGMENTS(arrays) * sizeof(struct iovec) + text_size;
}

void reply_start(struct writer *writer, uint32_t id, void *room, unsigned arrays, size_t text_size)
{
    struct iovec *fragments = room;
    writer_start(writer, fragments, arrays, fragments + WRITER_FRAGMENTS(arrays), text_size);
    reply_pack_head(&writer->packer, id);
}

gputopk_status reply_finish(struct reply *reply, const struct writer *writer, struct failure *failure)
{
    if (writer->overflowed) {
        return failure_set(failure, GPUTOPK_INTERNAL, "reply: is larger than the request allowed for");
    }
    reply->fragments = writer->fragments;
    reply->fragment_count = writer->fragment_count;
    reply->size = writer->size;
    return GPUTOPK_OK;
}

void reply_borrow(struct reply *reply, void *bytes, size_t size)
{
    reply->only_fragment = (struct iovec){bytes, size};
    reply->fragments = &reply->only_fragment;
    reply->fragment_count = 1;
    reply->size = size;
}

void reply_failure(struct reply *reply, uint32_t id, const struct failure *failure)
{
    char text[CODE_SIZE + FAILURE_TEXT_SIZE];
    snprintf(text, sizeof text, "%s: %s", gputopk_status_name(failure_code(failure->status)), failure->text);
    struct writer writer;
    writer_start(&writer, &reply->only_fragment, 0, reply->text, sizeof reply->text);
    pack_envelope(&writer.packer, id);
    writer_string(&writer, text);
    msgpack_pack_nil(&writer.packer);
    reply_borrow(reply, reply->text, writer.size);
}

static void start_success(struct writer *writer, struct reply *reply, uint32_t id)
{
    writer_start(writer, &reply->only_fragment, 0, reply->text, sizeof reply->text);
    reply_pack_head(&writer->packer, id);
}

void reply_pong(struct reply *reply, uint32_t id)
{
    struct writer writer;
    start_success(&writer, reply, id);
    writer_string(&writer, "pong");
    reply_borrow(reply, reply->text, writer.size);
}

void reply_boolean(struct reply *reply, uint32_t id, bool result)
{
    struct writer writer;
    start_success(&writer, reply, id);
    (result ? msgpack_pack_true : msgpack_pack_false)(&writer.packer);
    reply_borrow(reply, reply->text, writer.size);
}

void reply_numbers(struct reply *reply, uint32_t id, const struct reply_entry *entries, size_t count)
{
    struct writer writer;
    start_success(&writer, reply, id);
    msgpack_pack_map(&writer.packer, count);
    for (size_t i = 0; i < count; i++) {
        writer_string(&writer, entries[i].key);
        msgpack_pack_uint64(&writer.packer, entries[i].number);
    }
    reply_borrow(reply, reply->text, writer.size);
}

void reply_region(struct reply *reply, uint32_t id, uint64_t region, uint64_t size)
{
    reply_numbers(reply, id, (const struct reply_entry[]){{"region", region}, {"size", size}}, 2);
}
