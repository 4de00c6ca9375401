/* What topk and sample share: rows of numbers, their mask, and the wait for a GPU that reads them. */
#ifndef CLIENT_LIB_METHODS_ROWS_H
#define CLIENT_LIB_METHODS_ROWS_H

#include "client/lib/call.h"

struct rows {
    uint32_t dtype;
    int64_t count;
    int64_t n;
};

/* Also makes an `index_dtype` of 0 the default that it stands for. */
gputopk_status rows_check(const struct rows *rows, int64_t stride, uint32_t *index_dtype,
                          struct failure *failure);

/* Rows of one length. A stride of 0 means n. */
gputopk_status rows_measure(const struct rows *rows, int64_t stride, struct array *data,
                            struct failure *failure);

/* `mask_rows` is readable, or NULL. With it the mask ends with the last of its rows that is used. */
gputopk_status rows_measure_mask(const struct rows *rows, bool per_row, const int64_t *mask_rows,
                                 struct array *mask, struct failure *failure);

/* Where a request for this backend takes references. */
static inline enum array_reach rows_reach(uint32_t backend)
{
    return backend == GPUTOPK_BACKEND_CPU ? REACH_HOST : REACH_HOST_AND_GPU;
}

void rows_encode_shape(const struct rows *rows, struct outgoing *request);

int64_t rows_spin_us(const gputopk_client *client, const struct array *data, uint32_t backend);

#endif
