/* gputopk_select_cpu() with its choices laid open, so that tests can force every path. */
#ifndef KERNELS_TOPK_CPU_SELECT_H
#define KERNELS_TOPK_CPU_SELECT_H

#include "kernels/common/crew.h"
#include "kernels/topk/cpu/window.h"

struct select_settings {
    const struct isa *isa;
    unsigned threads;   /* at most; 0 means one for each core */
    double thread_cost; /* the least work that is worth a thread, in the unit of cpu_plan_cost(); 4 or more */
};

gputopk_status select_on_cpu(const gputopk_job *jobs, size_t count, size_t job_size,
                             const struct select_settings *settings);

/* Completes a cpu_job whose `job` has been read. */
void select_prepare(struct cpu_job *cpu_job, const struct isa *isa);

#endif
