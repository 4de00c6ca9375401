/* The launches that each regime needs. */
#ifndef KERNELS_TOPK_CUDA_ENQUEUE_H
#define KERNELS_TOPK_CUDA_ENQUEUE_H

#include "kernels/topk/cuda/launcher.h"
#include "kernels/topk/cuda/logit_plan.h"

/* Whether two tasks that have a pool can share their launches, and gain by it. */
bool tasks_are_alike(const struct gpu_task *a, const struct gpu_task *b);

/* Enqueues the first `count` tasks of a batch, which are alike and have rows. */
void enqueue_batch(struct launcher *launcher, struct batch *batch, size_t count);

void enqueue_wide(struct launcher *launcher, const struct gpu_task *task, const struct wide_plan *wide);

/* Enqueues a kernel that weighs logits, on `count` jobs or none. `plan` is the start of its parameter. */
void enqueue_logits(struct launcher *launcher, enum kernel_id kernel, struct logit_plan *plan, size_t count);

#endif
