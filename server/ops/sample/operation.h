/* Sampling, as an operation for the engine. Its job is a gputopk_sample_job, which is cut only between rows.
 */
#ifndef SERVER_OPS_SAMPLE_OPERATION_H
#define SERVER_OPS_SAMPLE_OPERATION_H

#include "server/engine/engine.h"

enum sample_operand {
    SAMPLE_OPERAND_DATA,
    SAMPLE_OPERAND_MASK,
    SAMPLE_OPERAND_OFFSETS,
    SAMPLE_OPERAND_MASK_ROWS,
    SAMPLE_OPERAND_TEMPERATURE,
    SAMPLE_OPERAND_K,
    SAMPLE_OPERAND_TOP_P,
    SAMPLE_OPERAND_MIN_P,
    SAMPLE_OPERAND_SEED,
    SAMPLE_OPERAND_STEP,
    SAMPLE_OPERAND_UNIFORM,
    SAMPLE_OPERAND_INDICES,
    SAMPLE_OPERAND_VALUES,
    SAMPLE_OPERAND_LOGPROBS,
    SAMPLE_OPERAND_COUNTS,
    SAMPLE_OPERAND_LOGSUMEXP,
    SAMPLE_OPERANDS
};

extern const struct operation sample_operation;

/* Makes a job the whole of a task, on the terms of topk_whole(). */
struct piece sample_whole(gputopk_sample_job *job);

#endif
