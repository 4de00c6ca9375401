/* What operations over rows share: how their operands are laid out, and how runs of rows are cut off. */
#ifndef SERVER_OPS_ROWS_H
#define SERVER_OPS_ROWS_H

#include "server/engine/splitter.h"

enum { MASK_WORD_BITS = 32 };

/* How an operand is laid out: `length` elements for each row, `stride` apart. One that all rows share, or in
 * which they lie packed, has no stride, and all its elements count as one row's. */
struct layout {
    size_t element_size;
    int64_t stride;
    int64_t length;
};

/* The bytes from the first element of so many rows to their last. */
static inline size_t layout_size(struct layout layout, int64_t rows)
{
    return rows && layout.length ? (size_t)((rows - 1) * layout.stride + layout.length) * layout.element_size
                                 : 0;
}

/* Where an array continues after so many elements, or NULL if it is absent. */
static inline void *layout_advance(struct layout layout, const void *array, int64_t elements)
{
    return array ? (unsigned char *)array + (size_t)elements * layout.element_size : NULL;
}

/* Of int32, or else of int64. */
static inline struct layout integers_layout(uint32_t dtype, int64_t stride, int64_t length)
{
    return (struct layout){dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t), stride, length};
}

static inline struct layout data_layout(uint32_t dtype, int64_t n, int64_t row_stride,
                                        const gputopk_column *offsets, int64_t packed_size)
{
    size_t size = gputopk_dtype_size(dtype);
    return offsets->data ? (struct layout){size, 0, packed_size}
                         : (struct layout){size, row_stride ? row_stride : n, n};
}

/* A job's masks. With `mask_rows` they are a table, which all rows share. */
struct layout masks_layout(int64_t n, int64_t mask_stride, const gputopk_column *mask_rows,
                           int64_t mask_count);

/* The one mask that a row uses, or NULL. */
const uint32_t *mask_of_row(const uint32_t *mask, int64_t n, int64_t mask_stride,
                            const gputopk_column *mask_rows, int64_t mask_count, int64_t row);

/* An entry of a column of offsets. */
int64_t offset_at(const gputopk_column *offsets, int64_t row);

/* Makes a column of offsets, if it is present, start at 0. `room` has one more entry than there are rows.
 * Returns the room after those that were used. */
int64_t *offsets_rebase(gputopk_column *offsets, int64_t rows, int64_t *room);

/* The host memory that `count` rows from `first` would have as a piece. */
typedef size_t rows_measure(const struct piece *whole, int64_t first, int64_t count);

/* The most rows from the cutter's that make a piece of the runner's size, and at least one. `shared_size`
 * bytes go along with every piece, and should stay a small part of it. */
int64_t rows_for_piece(const struct cutter *cutter, const struct runner *runner, size_t shared_size,
                       rows_measure *measure);

/* For a row that cannot be cut: leaves its piece to the CPU if the runner cannot run it, and fails with
 * too_large if the CPU cannot reach it either. */
gputopk_status row_keep_whole(const struct runner *runner, struct piece *row, struct failure *failure);

/* What the CPU kernels returned, as a task's outcome. */
gputopk_status kernels_outcome(gputopk_status status, struct failure *failure);

#endif
