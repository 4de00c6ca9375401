/* The GPU entry for sampling, in a build without CUDA. */
#include <gputopk/kernels.h>

gputopk_status gputopk_sample_gpu_scratch_size(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                               size_t *bytes)
{
    (void)jobs, (void)count, (void)job_size, (void)bytes;
    return gputopk_gpu_prepare();
}

gputopk_status gputopk_sample_gpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                  void *scratch, size_t scratch_size, struct CUstream_st *stream)
{
    (void)jobs, (void)count, (void)job_size, (void)scratch, (void)scratch_size, (void)stream;
    return gputopk_gpu_prepare();
}
