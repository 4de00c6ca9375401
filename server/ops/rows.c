#include "server/ops/rows.h"

#include "kernels/topk/job.h"
#include "server/base/sizes.h"
#include "server/engine/engine.h"

static int64_t mask_words(int64_t n)
{
    return (n + MASK_WORD_BITS - 1) / MASK_WORD_BITS;
}

struct layout masks_layout(int64_t n, int64_t mask_stride, const gputopk_column *mask_rows,
                           int64_t mask_count)
{
    int64_t words = mask_words(n);
    if (!mask_rows->data) {
        return (struct layout){sizeof(uint32_t), mask_stride, words};
    }
    int64_t length = mask_count ? (mask_count - 1) * (mask_stride ? mask_stride : words) + words : 0;
    return (struct layout){sizeof(uint32_t), 0, length};
}

const uint32_t *mask_of_row(const uint32_t *mask, int64_t n, int64_t mask_stride,
                            const gputopk_column *mask_rows, int64_t mask_count, int64_t row)
{
    if (mask && mask_rows->data) {
        row = job_column_at(mask_rows, row, -1, mask_count - 1);
        mask_stride = mask_stride ? mask_stride : mask_words(n);
    }
    return mask && row >= 0 ? mask + row * mask_stride : NULL;
}

int64_t offset_at(const gputopk_column *offsets, int64_t row)
{
    return job_column_at(offsets, row, 0, INT64_MAX);
}

int64_t *offsets_rebase(gputopk_column *offsets, int64_t rows, int64_t *room)
{
    if (!offsets->data) {
        return room;
    }
    for (int64_t row = 0; row <= rows; row++) {
        room[row] = offset_at(offsets, row) - offset_at(offsets, 0);
    }
    *offsets = (gputopk_column){room, GPUTOPK_INT64};
    return room + rows + 1;
}

int64_t rows_for_piece(const struct cutter *cutter, const struct runner *runner, size_t shared_size,
                       rows_measure *measure)
{
    const struct piece *whole = &cutter->task->whole;
    size_t wanted = size_max(runner->piece_size, 4 * shared_size);
    int64_t low = 1;
    int64_t high = whole->row_count - cutter->row;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (measure(whole, cutter->row, middle) <= wanted) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

gputopk_status row_keep_whole(const struct runner *runner, struct piece *row, struct failure *failure)
{
    row->is_for_cpu = !runner_fits(runner, row);
    if (row->is_for_cpu && piece_sizes(row).on_gpu) {
        return failure_set(
            failure, GPUTOPK_TOO_LARGE,
            "a row cannot be cut for sample or logsumexp, and does not fit in --max-gpu-memory");
    }
    return GPUTOPK_OK;
}

gputopk_status kernels_outcome(gputopk_status status, struct failure *failure)
{
    if (status == GPUTOPK_OK) {
        return status;
    }
    return failure_set(failure, status == GPUTOPK_NO_MEMORY ? GPUTOPK_OVERLOADED : GPUTOPK_INTERNAL, "%s",
                       gputopk_kernels_error());
}
