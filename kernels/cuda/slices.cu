// The kernels that share a row among blocks: one filters each slice into scratch, the other merges them.
//
// All slices of a row guess the same bound from the same sample. Only the merge can tell that it was too
// high. It then scans a short row again by itself, and leaves a long one to a second round of both kernels,
// which the host has already enqueued and which normally ends at once.
#include "kernels/cuda/selector.cuh"
#include "kernels/cuda/slice.cuh"

namespace
{

using Block = Team<SLICE_THREADS>;
using SliceSelector = Selector<Block>;

struct Assignment {
    uint32_t row, slice, slices; // no slices: nothing to do
    uint32_t first_slot;
};

DEVICE Assignment assignment_of(const task &task, uint32_t slot, bool second_round)
{
    const plan &plan = task.plan;
    if (slot >= plan.slots || (second_round && !plan.second_round)) {
        return {};
    }
    Assignment work;
    if (plan.regime == REGIME_RAGGED) {
        const SliceRecord &record = slice_records(task)[slot];
        work = {record.row, record.slice, record.slices, 0};
    } else {
        work = {slot / plan.slices, slot % plan.slices, plan.slices, 0};
    }
    work.first_slot = slot - work.slice;
    return second_round && !slice_records(task)[work.first_slot].redo ? Assignment{} : work;
}

DEVICE Pair *survivors_of(const task &task, uint32_t slot)
{
    return reinterpret_cast<Pair *>(task.scratch + task.plan.survivors) + size_t(slot) * task.plan.room;
}

__global__ __launch_bounds__(SLICE_THREADS,
                             SLICE_BLOCKS) void filter_slices(const __grid_constant__ batch batch)
{
    const task &task = batch.tasks[blockIdx.y];
    await_previous_kernel();
    const Assignment work = assignment_of(task, blockIdx.x, batch.second_round);
    if (!work.slices) {
        return;
    }
    const Row row(task, work.row);
    SliceSelector selector(row);
    uint32_t count = selector.scan(work.slice, work.slices, !batch.second_round);
    if (count > selector.pool.room) {
        selector.cut(selector.pool.room);
        count = selector.pool.size();
    }

    Pair *survivors = survivors_of(task, blockIdx.x);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < count; i += SLICE_THREADS) {
        survivors[i] = selector.pool.pairs[i];
    }
    if (threadIdx.x == 0) {
        SliceRecord &record = slice_records(task)[blockIdx.x];
        record.bound = selector.bound;
        record.count = count;
    }
}

// Fills the pool with the survivors that reach the highest of the slices' bounds, and returns its size.
DEVICE uint32_t gather(SliceSelector &selector, const Assignment &work)
{
    constexpr uint32_t AT_ONCE = 4;
    __shared__ uint32_t starts[SLICE_THREADS]; // of each slice, were all survivors laid end to end
    static_assert(sizeof starts <= MERGE_STATIC_BYTES);
    const task &task = selector.row.owner;
    const Pool<Block> &pool = selector.pool;

    const SliceRecord &record = slice_records(task)[work.first_slot + min(threadIdx.x, work.slices - 1)];
    const Pair slice_bound = record.bound;
    uint32_t total;
    starts[threadIdx.x] =
        Block::sum_before(threadIdx.x < work.slices ? record.count : 0, pool.sum_slots(), total);
    pool.clear();
    selector.bound = warp_max(Block::exchange(warp_max(slice_bound), Pair(0), pool.pair_slots()));

    for (uint32_t first = 0; first < total; first += AT_ONCE * SLICE_THREADS) {
        uint32_t items[AT_ONCE];
        uint32_t slices[AT_ONCE] = {};
        Pair pairs[AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            items[i] = first + i * SLICE_THREADS + threadIdx.x;
        }
#pragma unroll 1
        for (uint32_t stride = (1U << bit_length(uint64_t(work.slices - 1))) / 2; stride; stride /= 2) {
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++) {
                slices[i] += starts[slices[i] + stride] <= items[i] ? stride : 0;
            }
        }
        uint32_t due = 0;
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            pairs[i] = items[i] < total
                           ? survivors_of(task, work.first_slot + slices[i])[items[i] - starts[slices[i]]]
                           : 0;
            due |= items[i] < total ? 1U << i : 0;
        }

        for (;;) {
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++) {
                due &= pairs[i] >= selector.bound ? ~0U : ~(1U << i);
            }
            bool taken = pool.offer(__popc(due), [&](Pair *place) {
#pragma unroll
                for (uint32_t i = 0; i < AT_ONCE; i++) {
                    if (due >> i & 1) {
                        *place++ = pairs[i];
                    }
                }
            });
            due = taken ? 0 : due;
            if (!Block::any(due)) {
                break;
            }
            selector.cut(pool.room);
        }
    }
    return pool.size();
}

__global__ __launch_bounds__(SLICE_THREADS,
                             SLICE_BLOCKS) void merge_slices(const __grid_constant__ batch batch)
{
    const task &task = batch.tasks[blockIdx.y];
    await_previous_kernel();
    const uint32_t slot = task.plan.regime == REGIME_RAGGED ? blockIdx.x : blockIdx.x * task.plan.slices;
    const Assignment work = assignment_of(task, slot, batch.second_round);
    if (!work.slices || work.slice) {
        return;
    }
    const Row row(task, work.row);
    SliceSelector selector(row);
    const uint32_t count = gather(selector, work);

    const bool complete = selector.is_complete(count);
    const bool has_second_round = task.plan.second_round && !batch.second_round;
    if (has_second_round && threadIdx.x == 0) {
        slice_records(task)[slot].redo = !complete;
    }
    if (complete || !has_second_round) {
        selector.finish(complete ? count : selector.scan_again(task, work.row));
    }
}

} // namespace

KERNEL_DEFINE_LISTER(slices, ELEMENT_BYTES)
{
    kernels[KERNEL_SLICES] = reinterpret_cast<const void *>(filter_slices);
    kernels[KERNEL_MERGE] = reinterpret_cast<const void *>(merge_slices);
}
