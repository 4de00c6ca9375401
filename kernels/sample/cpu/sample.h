/* gputopk_sample_cpu() with its choices laid open, so that tests can force every path. */
#ifndef KERNELS_SAMPLE_CPU_SAMPLE_H
#define KERNELS_SAMPLE_CPU_SAMPLE_H

#include "kernels/topk/cpu/select.h"

gputopk_status sample_on_cpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                             const struct select_settings *settings);

#endif
