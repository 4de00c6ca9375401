/* The geometry of a sample job: how large its operands are, and the runs of rows that are cut from it. */
#ifndef SERVER_OPS_SAMPLE_CUT_H
#define SERVER_OPS_SAMPLE_CUT_H

#include "server/ops/rows.h"
#include "server/ops/sample/operation.h"

extern const struct operand sample_operands[SAMPLE_OPERANDS];

size_t sample_operand_size(const void *job, size_t operand);

gputopk_status sample_peek(struct cutter *cutter, const struct runner *runner, struct piece **piece,
                           struct failure *failure);
void sample_advance(struct cutter *cutter, struct piece *piece);

#endif
