/* What a gputopk_result is inside the library: one allocation, with its arrays behind it. No I/O. */
#ifndef CLIENT_LIB_RESULT_H
#define CLIENT_LIB_RESULT_H

#include "client/lib/decode.h"

#include <gputopk/collections.h>

struct result {
    gputopk_result winners; /* first, since the caller holds its address; zero but for topk and sample */
    enum result_kind { RESULT_PLAIN, RESULT_MATCHES, RESULT_VECTORS, RESULT_VALUE } kind;
    union {
        gputopk_matches matches;
        gputopk_vectors vectors;
        gputopk_value *value; /* owned */
    };
    int64_t version; /* each of these is -1 if absent */
    int64_t count;
    int64_t deleted;
};

/* Makes an empty result that has an aligned copy of each array, and points the spans at the copies. One that
 * is absent stays so. Returns NULL after setting GPUTOPK_NO_MEMORY. */
struct result *result_create(enum result_kind kind, struct span *arrays, size_t count,
                             struct failure *failure);

static inline struct result *result_of(gputopk_result *result)
{
    return (struct result *)result;
}

/* Whether the array is `rows` rows of `row` elements, each `width` bytes. */
bool result_array_holds(struct span array, uint64_t rows, uint64_t row, size_t width);

struct result_check {
    const char *key;
    bool is_right;
};

/* Fails with GPUTOPK_PROTOCOL_ERROR, and the key, at the first that is not right. */
gputopk_status result_check_all(const struct result_check *checks, size_t count, struct failure *failure);

#endif
