/* Stands in for the sampling kernels while the library only declares them. */
#include "kernels/common/error.h"

#include <gputopk/kernels.h>

__attribute__((weak)) gputopk_status gputopk_sample_cpu(const gputopk_sample_job *jobs, size_t count,
                                                        size_t job_size, unsigned threads)
{
    (void)jobs, (void)count, (void)job_size, (void)threads;
    return kernels_fail(GPUTOPK_UNSUPPORTED, "the kernels cannot sample");
}

__attribute__((weak)) gputopk_status
gputopk_sample_gpu_scratch_size(const gputopk_sample_job *jobs, size_t count, size_t job_size, size_t *bytes)
{
    *bytes = 0;
    return gputopk_sample_cpu(jobs, count, job_size, 1);
}

__attribute__((weak)) gputopk_status gputopk_sample_gpu(const gputopk_sample_job *jobs, size_t count,
                                                        size_t job_size, void *scratch, size_t scratch_size,
                                                        struct CUstream_st *stream)
{
    (void)scratch, (void)scratch_size, (void)stream;
    return gputopk_sample_cpu(jobs, count, job_size, 1);
}
