#include "client/lib/methods/rows.h"

#include "client/lib/options.h"

#include <inttypes.h>

#define MASK_WORD_BITS 32

#define DEVICE_SPIN_US 200
#define LONGEST_SPIN_US 4000
#define SLOW_BUS_BYTES_PER_US 20000

gputopk_status rows_check(const struct rows *rows, int64_t stride, uint32_t *index_dtype,
                          struct failure *failure)
{
    if (option_check_constant("dtype", NAMES_DTYPE, rows->dtype, failure) ||
        option_check_count("rows", rows->count, failure) || option_check_count("n", rows->n, failure)) {
        return failure->status;
    }
    *index_dtype = *index_dtype ? *index_dtype : GPUTOPK_INT64;
    if (*index_dtype != GPUTOPK_INT64 && *index_dtype != GPUTOPK_INT32) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "index_dtype: must be GPUTOPK_INT64 or GPUTOPK_INT32");
    }
    if (stride != 0 && stride < rows->n) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "row_stride: must be n (%" PRId64 ") or more, got %" PRId64, rows->n, stride);
    }
    return GPUTOPK_OK;
}

/* The last row's padding need not exist, so it is not read. */
gputopk_status rows_measure(const struct rows *rows, int64_t stride, struct array *data,
                            struct failure *failure)
{
    if (rows->count == 0) {
        return GPUTOPK_OK;
    }
    return array_measure(data, rows->count - 1, stride ? stride : rows->n, rows->n,
                         gputopk_dtype_size(rows->dtype), failure);
}

gputopk_status rows_measure_mask(const struct rows *rows, bool per_row, const int64_t *mask_rows,
                                 struct array *mask, struct failure *failure)
{
    if (!mask->address) {
        return GPUTOPK_OK;
    }
    if (mask_rows && per_row) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "mask_per_row: cannot be used with mask_rows");
    }
    int64_t words = rows->n / MASK_WORD_BITS + (rows->n % MASK_WORD_BITS != 0);
    if (!mask_rows) {
        return array_measure(mask, per_row ? rows->count : 1, words, 0, sizeof(uint32_t), failure);
    }
    int64_t last = -1;
    for (int64_t row = 0; row < rows->count; row++) {
        last = mask_rows[row] > last ? mask_rows[row] : last;
    }
    return last < 0 ? GPUTOPK_OK : array_measure(mask, last, words, words, sizeof(uint32_t), failure);
}

void rows_encode_shape(const struct rows *rows, struct outgoing *request)
{
    msgpack_packer *packer = &encode_field(request, "shape")->packer;
    msgpack_pack_array(packer, 2);
    msgpack_pack_int64(packer, rows->count);
    msgpack_pack_int64(packer, rows->n);
}

/* A wake-up after a millisecond asleep can cost a tenth of that, so we poll while a GPU works, as CUDA's own
 * waits do. For shared memory that lasts no longer than the data needs to cross the bus, which bounds the
 * polling of all clients together to a few cores. The CPU backend needs the cores itself. */
int64_t rows_spin_us(const gputopk_client *client, const struct array *data, uint32_t backend)
{
    if (array_transport(data) == GPUTOPK_TRANSPORT_CUDA_IPC) {
        return DEVICE_SPIN_US;
    }
    bool on_gpu = (backend == GPUTOPK_BACKEND_AUTO ? client->last_backend : backend) == GPUTOPK_BACKEND_GPU;
    int64_t crossing_us = (int64_t)(data->size / SLOW_BUS_BYTES_PER_US);
    bool is_worthwhile =
        on_gpu && array_transport(data) == GPUTOPK_TRANSPORT_SHARED && crossing_us <= LONGEST_SPIN_US;
    return is_worthwhile ? crossing_us : 0;
}
