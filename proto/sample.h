/* A sample request, in the steps that proto/rows.h describes. Each function is as its namesake in
 * proto/topk.h. */
#ifndef PROTO_SAMPLE_H
#define PROTO_SAMPLE_H

#include "proto/reply.h"
#include "proto/rows.h"

struct sample {
    struct rows_request base;
    gputopk_sample_job job; /* its columns and settings have been checked, and lie in no region */

    /* The request has neither `seed` nor `uniform`. The caller then sets job.seed.value.as.u64 to a fresh
     * random number, and the rows' numbers serve as their steps. */
    bool needs_seed;
};

size_t sample_workspace_size(const struct message *message);
bool sample_is_slow_to_decode(const struct message *message);
gputopk_status sample_decode(const struct message *message, void *workspace, uint64_t max_reply_bytes,
                             struct sample *sample, struct failure *failure);
gputopk_status sample_bind(struct sample *sample, const struct region_view regions[ROWS_SLOTS],
                           struct failure *failure);
void sample_place_result(struct sample *sample, void *memory);
gputopk_status sample_reply(const struct sample *sample, gputopk_backend backend, struct reply *reply,
                            struct failure *failure);

#endif
