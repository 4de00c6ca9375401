/* Replies as bytes. Nothing here allocates, and any thread may call it. */
#ifndef PROTO_REPLY_H
#define PROTO_REPLY_H

#include "proto/topk.h"

#include <sys/uio.h>

#define REPLY_MAX_PIECES 9
#define REPLY_TEXT_SIZE (FAILURE_TEXT_SIZE + 48)

struct msgpack_packer;

/* A reply in pieces, ready for writev(). They point into `text` and into the memory of a topk result, so the
 * struct must not move while they are in use. A reply without result arrays is one piece. */
struct reply {
    struct iovec pieces[REPLY_MAX_PIECES];
    unsigned piece_count;
    size_t size; /* of all the pieces */

    /* Private. */
    uint8_t text[REPLY_TEXT_SIZE];
};

/* A status that is not one of the wire's codes is sent as the nearest: no_memory as overloaded, device_error
 * as unavailable, and any other as internal. */
void reply_failure(struct reply *reply, uint32_t id, const struct failure *failure);

void reply_pong(struct reply *reply, uint32_t id);
void reply_true(struct reply *reply, uint32_t id);
void reply_region(struct reply *reply, uint32_t id, uint64_t region, uint64_t size);

/* The result of a job that has run on `backend`. Arrays are not copied; plain ones are encoded, in a time
 * that grows with topk->plain_numbers. It reads only the result's memory, so the input and the workspace may
 * already be gone. It fails, with internal, only if the job gave more winners than it can have. */
gputopk_status reply_topk(struct reply *reply, const struct topk *topk, gputopk_backend backend,
                          struct failure *failure);

/* Joins the pieces in `out`, which has reply->size bytes: for a small reply, cheaper than a gather. */
void reply_copy(const struct reply *reply, void *out);

/* For a result that the caller packs itself, such as that of info: packs all that comes before it. Returns 0
 * unless the packer's callback failed. */
int reply_pack_head(struct msgpack_packer *packer, uint32_t id);

#endif
