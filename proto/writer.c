#include "proto/writer.h"

#include <string.h>

static int append(void *context, const char *bytes, size_t size)
{
    struct writer *writer = context;
    if (size > (size_t)(writer->end - writer->at)) {
        writer->overflowed = true;
        return -1;
    }
    memcpy(writer->at, bytes, size);
    writer->at += size;
    return 0;
}

static void add_piece(struct reply *reply, void *bytes, size_t size)
{
    reply->pieces[reply->piece_count++] = (struct iovec){bytes, size};
    reply->size += size;
}

static void end_text_piece(struct writer *writer)
{
    if (writer->at != writer->piece) {
        add_piece(writer->reply, writer->piece, (size_t)(writer->at - writer->piece));
        writer->piece = writer->at;
    }
}

void writer_start(struct writer *writer, struct reply *reply, uint8_t *memory, size_t size)
{
    *writer = (struct writer){.reply = reply, .piece = memory, .at = memory, .end = memory + size};
    msgpack_packer_init(&writer->packer, writer, append);
    reply->piece_count = 0;
    reply->size = 0;
}

void writer_string(struct writer *writer, const char *string)
{
    size_t size = strlen(string);
    msgpack_pack_str(&writer->packer, size);
    append(writer, string, size);
}

void writer_borrow_bin(struct writer *writer, void *bytes, size_t size)
{
    msgpack_pack_bin(&writer->packer, size);
    if (size) {
        end_text_piece(writer);
        add_piece(writer->reply, bytes, size);
    }
}

bool writer_finish(struct writer *writer)
{
    end_text_piece(writer);
    return !writer->overflowed;
}
