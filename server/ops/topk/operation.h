/* Top-k, as an operation for the engine. Its job is a gputopk_job. */
#ifndef SERVER_OPS_TOPK_OPERATION_H
#define SERVER_OPS_TOPK_OPERATION_H

#include "server/engine/engine.h"

enum topk_operand {
    TOPK_OPERAND_DATA,
    TOPK_OPERAND_MASK,
    TOPK_OPERAND_IDS,
    TOPK_OPERAND_OFFSETS,
    TOPK_OPERAND_STARTS,
    TOPK_OPERAND_LENGTHS,
    TOPK_OPERAND_KS,
    TOPK_OPERAND_MASK_ROWS,
    TOPK_OPERAND_OUT_OFFSETS,
    TOPK_OPERAND_INDICES,
    TOPK_OPERAND_VALUES,
    TOPK_OPERAND_WINNER_IDS,
    TOPK_OPERAND_COUNTS,
    TOPK_OPERAND_LOGSUMEXP,
    TOPK_OPERANDS
};

/* The numbers shape how long rows are cut. None affects a result, so tests shrink them in a copy. */
struct topk_operation {
    struct operation base;

    /* A segment has at least this many elements for each winner, so that merging costs little. */
    int64_t cpu_elements_per_winner;
    int64_t gpu_elements_per_winner;
    int64_t longest_gpu_row;
    int64_t round_candidates; /* gathered before they are merged, unless k asks for more */
};

extern const struct topk_operation topk_operation;

static inline const struct topk_operation *topk_operation_of(const struct piece *piece)
{
    return (const struct topk_operation *)piece->operation;
}

/* Makes a job the whole of a task. Its pointers are aligned to their element, and `out_stride` is zero. Its
 * columns lie in host memory and do not change, its offsets never fall or leave the data, and its
 * `out_offsets` run from 0 to `out_size`, with no row wider than min(k, n). */
struct piece topk_whole(const struct topk_operation *operation, gputopk_job *job);

/* For the engine's `try_gpu`. */
gputopk_status topk_try_gpu(engine_trial_run *run, void *context, struct failure *failure);

#endif
