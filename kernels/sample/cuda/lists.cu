// The kernel that draws from listed rows. A block takes a row, and thread i its logit of rank i.
// The warps that the list does not need end at once.
#include "kernels/sample/cuda/task.h"
#include "kernels/topk/cuda/logit_row.cuh"

namespace
{

struct alignas(16) Entry {
    uint64_t weight; // 0 unless it is kept
    uint32_t order;  // the index above the rank, so that no two are equal even if the input changed
};

struct Running {
    uint64_t before, total;
};

// The weight of the threads before this one, and of all. The first `warps` of the block call it, once.
DEVICE Running add_up(uint64_t weight, uint32_t warps)
{
    __shared__ uint64_t of_warps[MAX_LIST_SIZE / WARP];
    const uint64_t through = warp_running_total(weight);
    if (lane_id() == WARP - 1) {
        of_warps[threadIdx.x / WARP] = through;
    }
    __syncthreads();
    Running sums = {through - weight, 0};
#pragma unroll 1
    for (uint32_t warp = 0; warp < warps; warp++) {
        sums.before += warp < threadIdx.x / WARP ? of_warps[warp] : 0;
        sums.total += of_warps[warp];
    }
    return sums;
}

__global__ __launch_bounds__(LIST_MAX_THREADS, blocks_that_fit(2, LIST_MAX_THREADS)) void draw_from_lists(
    const __grid_constant__ draw_batch batch)
{
    __shared__ Entry entries[MAX_LIST_SIZE];
    const draw_task &task = batch.tasks[blockIdx.y];
    const uint32_t warps = (task.list_size + WARP - 1) / WARP;
    if (threadIdx.x / WARP >= warps) {
        return;
    }
    prefetch_parameter(task);
    const sample_job &job = task.job;
    const uint32_t number = blockIdx.x;
    const uint32_t rank = threadIdx.x;

    // The kernel before lets this one start only once the caller's work has ended, so the settings are ready.
    const sample_rules rules = sample_rules_at(&job, number);
    const uint64_t uniform = sample_uniform_at(&job, number);
    const bool is_listed = draw_is_listed(&task, number, &rules);
    await_previous_kernel();
    if (!is_listed) {
        return;
    }

    const size_t first = size_t(number) * task.list_size;
    const size_t mine = first + min(rank, rules.k - 1);
    const int32_t index = task.list_indices[mine];
    const float2 logits = with_logit_type(job.logits.dtype, [&](auto element) {
        const auto *list = static_cast<const decltype(element) *>(task.list_logits);
        return float2{float(list[first]), float(list[mine])};
    });
    const auto [top, logit] = logits;
    const weigher weigher = weigher_of(top, rules.temperature);
    bool in_nucleus = rank < rules.k && index >= 0 && logit >= sample_least_logit(top);
    const uint64_t weight = in_nucleus ? weight_of(&weigher, logit) : 0;
    if (rules.top_p < 1) {
        const Running sums = add_up(weight, warps);
        in_nucleus &= sums.before < sample_nucleus_weight(rules.top_p, sums.total);
    }

    const bool is_kept = in_nucleus && weight >= rules.least_weight;
    const Entry entry = {is_kept ? weight : 0, uint32_t(index) << LIST_BITS | rank};
    entries[rank] = entry;
    sample_draw draw = {uint32_t(index), logit, entry.weight, 0, uint32_t(__syncthreads_count(is_kept))};
    const uint32_t nucleus = __syncthreads_count(in_nucleus);
    uint64_t before = 0;
#pragma unroll 1
    for (uint32_t from = 0; from < nucleus; from += 8) {
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            const Entry other = entries[from + i];
            draw.total += other.weight;
            before += other.order < entry.order ? other.weight : 0;
        }
    }
    const uint64_t wanted = sample_drawn_weight(uniform, draw.total);
    if (draw.total ? before < wanted && wanted <= before + entry.weight : rank == 0) {
        draw.count = draw.total ? draw.count : 0;
        sample_write(&job, number, draw);
    }
}

} // namespace

KERNEL_DEFINE_LISTER(lists, ELEMENT_BYTES)
{
    kernels[KERNEL_DRAW_FROM_LISTS] = reinterpret_cast<const void *>(draw_from_lists);
}
