// The kernel that writes `logsumexp`. It runs beside the selection from the same rows.
#include "kernels/topk/cuda/logit_row.cuh"
#include "kernels/topk/cuda/task.h"

namespace
{

// The kernel before this one is the library's own, and lets it start only once the caller's work has ended.
// Unless it needs the selection's result, it therefore reads at once, and only one block waits, for the sake
// of the work that follows.
__global__ __launch_bounds__(LOGIT_MAX_THREADS, 2) void sum_logits(const __grid_constant__ sum_batch batch)
{
    const gputopk_job &job = batch.jobs[blockIdx.y];
    prefetch_parameter(job);
    const uint32_t number = blockIdx.x >> top_bit(batch.plan.blocks);
    Reducer reducer(batch.plan.blocks);
    const LogitRow row(job, number, batch.plan, 0);
    float top;
    if (batch.plan.takes_top) {
        await_previous_kernel();
        top = with_logit_type(job.dtype, [&](auto element) {
            return float(static_cast<const decltype(element) *>(job.values)[number * job.out_stride]);
        });
    } else {
        top = row.find_top(reducer);
    }
    row.write_logsumexp(job.logsumexp + number, top, reducer);
    if (!batch.plan.takes_top && blockIdx.x == gridDim.x - 1) {
        await_previous_kernel();
    }
}

} // namespace

KERNEL_DEFINE_LISTER(logsumexp, ELEMENT_BYTES)
{
    kernels[KERNEL_SUM_LOGITS] = reinterpret_cast<const void *>(sum_logits);
}
