/* Replies as bytes. Nothing here allocates, and any thread may call it. */
#ifndef PROTO_REPLY_H
#define PROTO_REPLY_H

#include "proto/request.h"

#include <sys/uio.h>

#define REPLY_TEXT_SIZE (FAILURE_TEXT_SIZE + 48)

struct msgpack_packer;
struct writer;

/* A reply in fragments, ready for writev(). They lie in the struct itself, which must therefore not move
 * while they are in use, or in the memory of a result. */
struct reply {
    struct iovec *fragments;
    unsigned fragment_count;
    size_t size; /* of all the fragments */

    /* Private. */
    struct iovec only_fragment;
    uint8_t text[REPLY_TEXT_SIZE];
};

/* The status is sent as its failure_code(). */
void reply_failure(struct reply *reply, uint32_t id, const struct failure *failure);

void reply_pong(struct reply *reply, uint32_t id);
void reply_boolean(struct reply *reply, uint32_t id, bool result);

/* A map of a few numbers. */
struct reply_entry {
    const char *key;
    uint64_t number;
};
void reply_numbers(struct reply *reply, uint32_t id, const struct reply_entry *entries, size_t count);
void reply_region(struct reply *reply, uint32_t id, uint64_t region, uint64_t size);

/* The memory for a reply that borrows so many arrays, and has `text_size` bytes besides. */
size_t reply_room_size(unsigned arrays, size_t text_size);

/* Begins a successful reply in `room`, which has that size, is aligned to PROTO_ALIGNMENT and lasts until the
 * reply has been sent. The caller writes one value, the result, and then finishes. That fails, with internal,
 * if the room was too small. */
void reply_start(struct writer *writer, uint32_t id, void *room, unsigned arrays, size_t text_size);
gputopk_status reply_finish(struct reply *reply, const struct writer *writer, struct failure *failure);

/* A whole reply that the caller has packed, and keeps until it has been sent. */
void reply_borrow(struct reply *reply, void *bytes, size_t size);

/* For a result that the caller packs itself, such as that of info: packs all that comes before it. Returns 0
 * unless the packer's callback failed. */
int reply_pack_head(struct msgpack_packer *packer, uint32_t id);

#endif
