/* A window's elements as logits: float32, with -inf in place of a NaN and of what the mask rules out. This
 * needs the default floating-point environment, which logits_sum_rows() sets up for itself. */
#ifndef KERNELS_TOPK_CPU_LOGITS_H
#define KERNELS_TOPK_CPU_LOGITS_H

#include "kernels/topk/cpu/window.h"

/* The time that weighing a logit takes, in bytes that could be scanned instead. */
enum { LOGIT_COST = 24 };

/* Writes the window's logits, and fills their last block with -inf. */
struct isa_peak logits_read(const struct window *window, float *logits);

/* Writes `logsumexp` for the rows first..end-1. */
void logits_sum_rows(struct cpu_job *cpu_job, int64_t first, int64_t end);

#endif
