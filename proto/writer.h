/* Packs a reply into memory of a fixed size, and cuts it into pieces around the arrays that stay where they
 * are. Private to proto. */
#ifndef PROTO_WRITER_H
#define PROTO_WRITER_H

#include "proto/reply.h"

#include <msgpack/pack.h>

/* It points to itself, so it must not move. */
struct writer {
    msgpack_packer packer;
    struct reply *reply;
    uint8_t *piece; /* where the text that is in no piece yet begins */
    uint8_t *at;
    uint8_t *end;
    bool overflowed;
};

/* Begins an empty reply whose text goes to `memory`. */
void writer_start(struct writer *writer, struct reply *reply, uint8_t *memory, size_t size);

void writer_string(struct writer *writer, const char *string);

/* Adds a bin without copying it. */
void writer_borrow_bin(struct writer *writer, void *bytes, size_t size);

/* Returns false if the memory was too small, which leaves the reply useless. */
bool writer_finish(struct writer *writer);

#endif
