/* From the daemon's results to the caller's: pure functions on bytes that may be anything. Each fails with
 * GPUTOPK_PROTOCOL_ERROR unless every array has the size and type that the request implies, or with
 * GPUTOPK_NO_MEMORY. On success the caller frees `*result`, which keeps nothing of the bytes. */
#ifndef CLIENT_LIB_METHODS_REPLIES_H
#define CLIENT_LIB_METHODS_REPLIES_H

#include "client/lib/array.h"

/* What a topk asked for. */
struct winners_form {
    int64_t rows;
    int64_t k;
    uint32_t dtype; /* of the values */
    uint32_t index_dtype;
    bool has_values;
    bool has_ids;
    bool has_logsumexp;
    bool is_packed;
    const struct array *indices; /* those of these that have an address are written there */
    const struct array *values;
};

gputopk_status replies_read_winners(struct span bytes, const struct winners_form *form,
                                    gputopk_result **result, struct failure *failure);

gputopk_status replies_read_draws(struct span bytes, int64_t rows, uint32_t index_dtype, bool has_logsumexp,
                                  gputopk_result **result, struct failure *failure);

/* Fails with GPUTOPK_INVALID_ARGUMENT if the daemon found another number of queries in the same bytes.
 * `outputs` are the caller's own ids and scores, either of which may be absent. */
gputopk_status replies_read_matches(struct span bytes, int64_t queries, int64_t k,
                                    const struct array outputs[2], gputopk_result **result,
                                    struct failure *failure);

/* Of a fetch, of an upsert or a delete, and of any method as a tree. */
gputopk_status replies_read_vectors(struct span bytes, gputopk_result **result, struct failure *failure);
gputopk_status replies_read_change(struct span bytes, gputopk_result **result, struct failure *failure);
gputopk_status replies_read_value(struct span bytes, gputopk_result **result, struct failure *failure);

#endif
