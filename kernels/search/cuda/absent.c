/* The GPU entries of a build without CUDA. */
#include "kernels/common/error.h"
#include "kernels/search/job.h"

gputopk_status search_gpu_prepare(void)
{
    return kernels_fail(GPUTOPK_UNSUPPORTED, "this library was built without CUDA");
}

gputopk_status search_gpu_scratch_size(const struct search_job *job, size_t *bytes)
{
    (void)job, (void)bytes;
    return search_gpu_prepare();
}

gputopk_status search_enqueue_gpu(const struct search_job *job, void *scratch, size_t scratch_size,
                                  struct CUstream_st *stream)
{
    (void)job, (void)scratch, (void)scratch_size, (void)stream;
    return search_gpu_prepare();
}
