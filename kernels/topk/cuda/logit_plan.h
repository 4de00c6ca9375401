/* How the kernels that weigh whole rows of logits run: a cluster of blocks, or one block, for each row. Like
 * plan.h, it is a pure function of sizes. */
#ifndef KERNELS_TOPK_CUDA_LOGIT_PLAN_H
#define KERNELS_TOPK_CUDA_LOGIT_PLAN_H

#include "kernels/topk/cuda/plan.h"

#define LOGIT_MAX_THREADS 512
#define LOGIT_STATIC_BYTES 6144 /* the most shared memory that such a kernel declares */
#define LOGIT_INBOX_BYTES 1024  /* and what it may receive from each block of its cluster */
#define QUAD_SIZE 4             /* logits that a thread handles together */
#define QUAD_BYTES 16
#define LOGIT_LOAD 5 /* quads that a thread has in flight, */
#define PEAK_LOAD 8  /* and where it only looks for the greatest */
#define SHORTLIST_ENTRY_BYTES 8

/* These plan `logsumexp`, or a draw, for a job that has rows and has passed job_check_logits(). What is set
 * in `wishes` is imposed, where the job allows it. */
C_LINKAGE struct logit_plan plan_sum(const gputopk_job *job, const struct gpu_traits *gpu,
                                     const struct logit_plan *wishes);
C_LINKAGE struct logit_plan plan_draw(const gputopk_job *job, const struct gpu_traits *gpu,
                                      const struct logit_plan *wishes);

/* Whether the device has a multiprocessor for every block. */
static inline bool logit_plan_is_roomy(const struct logit_plan *plan, const struct gpu_traits *gpu)
{
    return (uint64_t)plan->rows * plan->blocks <= gpu->multiprocessors;
}

static inline uint32_t logit_plan_shared_bytes(const struct logit_plan *plan)
{
    return plan->threads * plan->held_quads * QUAD_BYTES + plan->blocks * LOGIT_INBOX_BYTES +
           plan->shortlist * SHORTLIST_ENTRY_BYTES;
}

static inline bool logit_plans_are_alike(const struct logit_plan *a, const struct logit_plan *b)
{
    return a->rows == b->rows && a->blocks == b->blocks && a->threads == b->threads &&
           a->held_quads == b->held_quads && a->shortlist == b->shortlist && a->takes_top == b->takes_top;
}

#endif
