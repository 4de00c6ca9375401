// Combining a value from every thread of a cluster, any number of times. A block may have any number of whole
// warps. Every thread of every block makes each call, and each call is a barrier of the block.
//
// Rounds alternate between two gates and two sets of slots. A block cannot get two rounds ahead of another,
// since it needs that one's message to end each of them.
#pragma once

#include "kernels/common/cuda/cluster.cuh"

namespace
{

// In three parts, none of whose sums can overflow.
DEVICE uint64_t warp_total(uint64_t value)
{
    constexpr uint32_t PART = (1U << 24) - 1;
    return warp_sum(uint32_t(value) & PART) + (uint64_t(warp_sum(uint32_t(value >> 24) & PART)) << 24) +
           (uint64_t(warp_sum(uint32_t(value >> 48))) << 48);
}

// The sum over this lane and those before it.
[[maybe_unused]] DEVICE uint64_t warp_running_total(uint64_t value)
{
#pragma unroll
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        const uint64_t other = __shfl_up_sync(ALL_LANES, value, distance);
        value += lane_id() >= distance ? other : 0;
    }
    return value;
}

// What can be combined has up to 16 bytes, changes nothing when it is zero, and has a method over_warp().
struct Sum {
    uint64_t value;

    DEVICE Sum over_warp() const { return {warp_total(value)}; }
};

struct Greatest {
    uint32_t value;

    DEVICE Greatest over_warp() const { return {warp_max(value)}; }
};

// The combined value of all threads, and of four parts of them.
template <class T>
struct Reduction {
    T all;
    T of_warp, of_block; // this one
    T earlier_warps;     // of this block
    T earlier_blocks;
};

class Reducer
{
    using Slot = unsigned __int128;

    const Cluster<2> cluster;
    uint32_t round = 0;

public:
    DEVICE explicit Reducer(uint32_t blocks) : cluster(blocks) {}

    DEVICE uint32_t blocks() const { return cluster.blocks; }
    DEVICE uint32_t block() const { return cluster.block; }

    template <class T>
    DEVICE Reduction<T> reduce(T mine)
    {
        Slot *const warp_slots = slots(round % 2);
        Slot *const block_slots = warp_slots + WARP;
        const uint32_t warp = threadIdx.x / WARP;
        Reduction<T> result = {};
        result.of_warp = mine.over_warp();
        if (lane_id() == 0) {
            warp_slots[warp] = slot_of(result.of_warp);
        }
        __syncthreads();
        const T of_warps = first_of<T>(warp_slots, blockDim.x / WARP);
        result.all = result.of_block = of_warps.over_warp();
        result.earlier_warps = (lane_id() < warp ? of_warps : T{}).over_warp();
        if (blocks() > 1) {
            if (threadIdx.x < blocks()) {
                cluster.send(round % 2, threadIdx.x, block_slots + block(), slot_of(result.all));
            }
            cluster.receive(round % 2, blocks() * sizeof(Slot), round / 2);
            const T of_blocks = first_of<T>(block_slots, blocks());
            result.all = of_blocks.over_warp();
            result.earlier_blocks = (lane_id() < block() ? of_blocks : T{}).over_warp();
        }
        round++;
        return result;
    }

    // Adds up the blocks' arrays in shared memory, which are aligned to 16 bytes. `inbox` has room for one
    // from each block. A reduce() must come between two of these.
    template <uint32_t size>
    DEVICE void add_arrays(const uint64_t (&mine)[size], uint64_t *inbox, uint64_t (&sums)[size])
    {
        constexpr uint32_t SLOTS = sizeof mine / sizeof(Slot);
        __syncthreads();
        if (blocks() > 1) {
            for (uint32_t i = threadIdx.x; i < blocks() * SLOTS; i += blockDim.x) {
                cluster.send(round % 2, i / SLOTS,
                             reinterpret_cast<Slot *>(inbox + block() * size) + i % SLOTS,
                             reinterpret_cast<const Slot *>(mine)[i % SLOTS]);
            }
            cluster.receive(round % 2, blocks() * sizeof mine, round / 2);
        }
        const uint64_t *const arrays = blocks() > 1 ? inbox : mine;
        for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
            uint64_t sum = 0;
#pragma unroll 4
            for (uint32_t from = 0; from < blocks(); from++) {
                sum += arrays[from * size + i];
            }
            sums[i] = sum;
        }
        __syncthreads();
        round++;
    }

private:
    // One for each warp, and then one for each block.
    static DEVICE Slot *slots(uint32_t set)
    {
        __shared__ Slot sets[2][WARP + MAX_CLUSTER_BLOCKS];
        return sets[set];
    }

    template <class T>
    static DEVICE Slot slot_of(T value)
    {
        static_assert(sizeof(T) <= sizeof(Slot));
        Slot slot = 0;
        memcpy(&slot, &value, sizeof value);
        return slot;
    }

    // Gives lane i slot i, and the lanes from `count` on nothing.
    template <class T>
    static DEVICE T first_of(const Slot *slots, uint32_t count)
    {
        const Slot slot = lane_id() < count ? slots[lane_id()] : 0;
        T value;
        memcpy(&value, &slot, sizeof value);
        return value;
    }
};

} // namespace
