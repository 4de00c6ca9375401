/* What the host hands to the kernels that draw.
 *
 * A row with a small k is *listed*: a selection puts its best logits in scratch, and one kernel draws from
 * those. Another kernel takes the other rows whole. */
#ifndef KERNELS_SAMPLE_CUDA_TASK_H
#define KERNELS_SAMPLE_CUDA_TASK_H

#include "kernels/sample/job.h"
#include "kernels/topk/cuda/task.h"

#define LIST_BITS 8
#define MAX_LIST_SIZE (1 << LIST_BITS)
#define LIST_MAX_THREADS 768

struct draw_task {
    struct sample_job job;
    uint32_t list_size; /* entries for each row; 0 if none is listed */
    bool lists_by_row; /* the selection takes each row's own k, and so lists nothing where that is no limit */
    int32_t *list_indices;
    void *list_logits; /* in the job's dtype */
};

#define DRAW_BATCH_TASKS (4080 / sizeof(struct draw_task))

/* Block (x, y) works on tasks[y]. */
struct draw_batch {
    struct logit_plan plan;
    struct draw_task tasks[DRAW_BATCH_TASKS];
};

HOST_DEVICE bool draw_is_listed(const struct draw_task *task, int64_t row, const struct sample_rules *rules)
{
    return rules->k && rules->k <= task->list_size &&
           (!task->lists_by_row || (int64_t)setting_integer_at(&task->job.k, row) > 0);
}

#endif
