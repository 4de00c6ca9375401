// A block's histogram of 64-bit amounts, in shared memory. Each warp reads all of it, a few bins for a lane.
#pragma once

#include "kernels/common/cuda/reducer.cuh"
#include "kernels/topk/cuda/logit_plan.h"

namespace
{

constexpr uint32_t BIN_BITS = 7;
constexpr uint32_t BINS = 1 << BIN_BITS;
constexpr uint32_t LAST_BIN = BINS - 1;
constexpr uint32_t LANE_BINS = BINS / WARP;

// The least shift that makes a bin of every number up to `most`.
DEVICE uint32_t bin_shift(uint32_t most)
{
    return top_bit(most | LAST_BIN) + 1 - BIN_BITS;
}

struct alignas(16) Histogram {
    uint64_t bins[BINS];

    struct Addition {
        bool counts;
        uint32_t bin;
        uint64_t amount;
    };

    // Every thread calls it.
    DEVICE void clear()
    {
#pragma unroll 1
        for (uint32_t bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
            bins[bin] = 0;
        }
    }

    // In halves, since shared memory has no atomic addition of 64 bits.
    template <int size>
    DEVICE void add(const Addition (&additions)[size])
    {
        const uint32_t first = shared_address(bins);
        uint32_t highs[size];
        uint32_t any = 0;
#pragma unroll
        for (int i = 0; i < size; i++) {
            const auto [counts, bin, amount] = additions[i];
            const uint32_t low = add_shared_if(counts, first + bin * sizeof amount, uint32_t(amount));
            highs[i] = counts ? uint32_t((low + amount) >> 32) : 0;
            any |= highs[i];
        }
#pragma unroll
        for (int i = 0; i < size && any; i++) {
            add_shared_if(highs[i], first + additions[i].bin * sizeof(uint64_t) + 4, highs[i]);
        }
    }

    DEVICE uint64_t of_lane(uint32_t i) const
    {
        return bins[lane_id() * LANE_BINS + i];
    }

    // Every lane calls these two.
    DEVICE uint64_t before_lane() const
    {
        return warp_running_total(lane_total()) - lane_total();
    }
    DEVICE uint64_t total() const
    {
        return warp_total(lane_total());
    }

private:
    DEVICE uint64_t lane_total() const
    {
        uint64_t sum = 0;
#pragma unroll
        for (uint32_t i = 0; i < LANE_BINS; i++) {
            sum += of_lane(i);
        }
        return sum;
    }
};
static_assert(sizeof(Histogram) <= LOGIT_INBOX_BYTES);

} // namespace
