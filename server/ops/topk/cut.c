#include "server/ops/topk/cut.h"

#include "server/ops/topk/merge.h"

#include <stdlib.h>

static size_t measure_rows(const struct piece *whole, int64_t first, int64_t count)
{
    struct topk_piece rows;
    topk_cut_rows(whole, first, count, &rows);
    return piece_host_size(&rows.base);
}

/* The length of segment that suits a piece of one row; its own length if it is better left whole. */
static int64_t wanted_segment_length(const struct runner *runner, const struct topk_piece *row)
{
    const struct topk_operation *operation = topk_operation_of(&row->base);
    int64_t per_winner =
        runner->on_gpu ? operation->gpu_elements_per_winner : operation->cpu_elements_per_winner;
    int64_t n = row->job.n;
    int64_t for_size = (int64_t)(piece_host_size(&row->base) / runner->piece_size);
    int64_t for_k = n / count_max(1, topk_width(&row->job)) / per_winner;
    int64_t segments = count_min(for_size, for_k);
    return segments < 2 ? n : (n + segments - 1) / segments;
}

static int64_t align_segment(int64_t length)
{
    return count_max(1, (length + SEGMENT_ALIGNMENT - 1) / SEGMENT_ALIGNMENT) * SEGMENT_ALIGNMENT;
}

static gputopk_status open_merge(struct topk_cutter *cutter, const struct runner *runner, int64_t length,
                                 struct failure *failure)
{
    const struct engine_task *task = cutter->base.task;
    for (length = align_segment(length); !merge_would_fit(&task->whole, cutter->base.row, length, runner);
         length = align_segment(length / 2)) {
        if (length == SEGMENT_ALIGNMENT) {
            return failure_set(failure, GPUTOPK_TOO_LARGE,
                               "no piece of the request fits in --max-gpu-memory");
        }
    }
    gputopk_status status = merge_open(runner->hub, task, cutter->base.row, length, &cutter->merge, failure);
    cutter->base.charged = cutter->merge ? merge_charge(cutter->merge) : 0;
    return status;
}

/* Cuts the next run of whole rows; or, if even one is too much, opens a merge for it. */
static gputopk_status choose_rows(struct topk_cutter *cutter, const struct runner *runner,
                                  struct topk_piece *rows, struct failure *failure)
{
    const struct piece *whole = &cutter->base.task->whole;
    int64_t count = rows_for_piece(&cutter->base, runner, topk_shared_size(whole->job), measure_rows);
    for (; count > 1; count /= 2) {
        topk_cut_rows(whole, cutter->base.row, count, rows);
        topk_tighten(&rows->job);
        if (runner_fits(runner, &rows->base)) {
            return GPUTOPK_OK;
        }
    }
    topk_cut_rows(whole, cutter->base.row, 1, rows);
    if (rows->job.logsumexp) {
        return row_keep_whole(runner, &rows->base, failure);
    }
    int64_t length = wanted_segment_length(runner, rows);
    if (length == rows->job.n && runner_fits(runner, &rows->base)) {
        return GPUTOPK_OK;
    }
    return open_merge(cutter, runner, length, failure);
}

gputopk_status topk_peek(struct cutter *any_cutter, const struct runner *runner, struct piece **piece,
                         struct failure *failure)
{
    struct topk_cutter *cutter = (struct topk_cutter *)any_cutter;
    struct topk_piece rows = {0};
    if (!cutter->merge && choose_rows(cutter, runner, &rows, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    size_t columns = (size_t)(rows.job.offsets.data != NULL) + (rows.job.out_offsets.data != NULL);
    struct topk_piece *next = malloc(sizeof *next + columns * (size_t)(rows.job.rows + 1) * sizeof(int64_t));
    if (!next) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    if (cutter->merge) {
        merge_peek(cutter->merge, next);
    } else {
        *next = rows;
        next->base.job = &next->job;
        int64_t *room = offsets_rebase(&next->job.offsets, rows.job.rows, (int64_t *)(next + 1));
        offsets_rebase(&next->job.out_offsets, rows.job.rows, room);
    }
    *piece = &next->base;
    return GPUTOPK_OK;
}

void topk_advance(struct cutter *any_cutter, struct piece *any_piece)
{
    struct topk_cutter *cutter = (struct topk_cutter *)any_cutter;
    const struct topk_piece *piece = (const struct topk_piece *)any_piece;
    enum merge_next next = piece->merge ? merge_hand_out(piece->merge, piece) : MERGE_ALL_IS_OUT;
    if (next == MERGE_ALL_IS_OUT) {
        cutter->merge = NULL; /* whoever takes back its last segment closes it */
        cutter->base.charged = 0;
        cutter->base.row += piece->base.row_count;
    }
    cutter->base.awaits_joins = next == MERGE_ROUND_IS_OUT;
}

gputopk_status topk_join(const struct runner *runner, struct piece *any_piece, bool is_wanted,
                         struct failure *failure)
{
    const struct topk_piece *piece = (const struct topk_piece *)any_piece;
    return piece->merge ? merge_take_back(piece, runner, is_wanted, failure) : GPUTOPK_OK;
}

void topk_close_cutter(struct cutter *cutter)
{
    merge_close(((struct topk_cutter *)cutter)->merge);
}
