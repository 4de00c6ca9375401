#ifndef KERNELS_SEARCH_CPU_RUN_H
#define KERNELS_SEARCH_CPU_RUN_H

#include "kernels/search/cpu/isa.h"

/* search_run_cpu() with given loops, and on `threads` threads whether or not the job is worth them. */
gputopk_status search_run_with(const struct search_job *job, const struct search_isa *isa, unsigned threads);

#endif
