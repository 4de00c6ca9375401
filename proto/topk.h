/* A topk request, in the steps that proto/rows.h describes. */
#ifndef PROTO_TOPK_H
#define PROTO_TOPK_H

#include "proto/reply.h"
#include "proto/rows.h"

struct topk {
    struct rows_request base;
    gputopk_job job; /* k is at most n; columns are int64 and in no region; nan_row is left to the runner */

    /* Private. */
    uint32_t determinism; /* these three as they were given */
    uint32_t indices_only;
    uint32_t packed;
    uint32_t value_dtype;         /* the result's */
    const int64_t *first_entries; /* of each row in the result; NULL if all have as much room */
    float *rounded_data;          /* for a logsumexp of integers, until its job is made */
};

/* The workspace that decoding needs at most: the kept payloads, and 8 bytes for each item of a list. */
size_t topk_workspace_size(const struct message *message);

/* Whether decoding may take more than some tens of microseconds, and so belongs on another thread than an
 * event loop's. The size of diverted `data`, `mask` and `ids` costs nothing. */
bool topk_is_slow_to_decode(const struct message *message);

/* Decodes a message whose method is topk. `workspace` has topk_workspace_size() bytes, aligned to
 * PROTO_ALIGNMENT. The job points into it and into the diverted payloads, but never into `message->bytes`,
 * which may be reused on return. Fails with invalid_argument, or with too_large, as for a reply that could
 * pass `max_reply_bytes`. */
gputopk_status topk_decode(const struct message *message, void *workspace, uint64_t max_reply_bytes,
                           struct topk *topk, struct failure *failure);

/* regions[slot] is the region that references[slot] names, and is not read where that is absent. Fails with
 * invalid_argument. */
gputopk_status topk_bind(struct topk *topk, const struct region_view regions[ROWS_SLOTS],
                         struct failure *failure);

/* `memory` has `result_size` bytes, aligned to PROTO_ALIGNMENT, and lasts until the reply has been sent. It
 * need not be cleared: only bytes that a job or the encoder wrote are ever sent. */
void topk_place_result(struct topk *topk, void *memory);

/* To be called after each job that has succeeded, until it returns false; otherwise it has made `job` another
 * that must run too. The input and the workspace are needed until then. Only plain integers with `logsumexp`
 * take a second job, since they are ranked as they are but summed as float32. */
bool topk_next_job(struct topk *topk);

/* The result once the last job has run, on `backend`; call it once. Arrays are not copied, but plain ones are
 * encoded and packed ones closed up. It reads only the result's memory, so the input and the workspace may
 * already be gone. It fails, with internal, only if the job gave more winners than it can have. */
gputopk_status topk_reply(const struct topk *topk, gputopk_backend backend, struct reply *reply,
                          struct failure *failure);

/* The name of a field of topk, for `info`; NULL past the last. */
const char *topk_field_name(size_t index);

#endif
