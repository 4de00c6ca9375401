// A team's survivors in shared memory: adding to them, cutting them down to the best, and sorting them.
//
// Both the cut and the sort start from a histogram scaled to the range of the whole pairs. Every member of
// the team makes each call, with the same arguments unless it says otherwise.
#pragma once

#include "kernels/cuda/team.cuh"

namespace
{

extern __shared__ uint4 shared_memory[];

DEVICE uint32_t bit_length(uint64_t value)
{
    return 64 - __clzll(value);
}

[[maybe_unused]] DEVICE uint32_t bit_length(unsigned __int128 value)
{
    return value >> 64 ? 64 + bit_length(uint64_t(value >> 64)) : bit_length(uint64_t(value));
}

template <class Team>
class Pool
{
    static constexpr uint32_t BINS = Team::THREADS * POOL_BINS_PER_THREAD;
    static constexpr uint32_t RUN = 32; // pairs are ranked against each other in runs of up to this many

    // Where the k-th best pair lies: its bin, and how many pairs come before that bin and through it.
    struct Boundary {
        uint32_t bin, before, through;
    };

    struct Header {
        Pair highs[Team::WARPS], lows[Team::WARPS];
        uint32_t sums[Team::WARPS];
        uint32_t reserved; // may pass the capacity
        uint32_t filled;   // where the pairs end, once it has
        Boundary boundary;
    };
    static_assert(sizeof(Header) <= POOL_HEADER_BYTES(Team::THREADS));

    // Equal parts of a range of pairs, the best first.
    struct Bins {
        Pair high, low;
        uint32_t shift;

        DEVICE uint32_t of(Pair pair) const { return uint32_t((high - pair) >> shift); }
        DEVICE Pair top(uint32_t bin) const { return high - (Pair(bin) << shift); }
        DEVICE Pair bottom(uint32_t bin) const { return bin == of(low) ? low : top(bin + 1) + 1; }
    };

    Header &header;
    uint32_t *histogram;
    Pair *spare; // holds `room` pairs

public:
    Pair *pairs;
    const uint32_t capacity;
    const uint32_t room;

    DEVICE Pool(uint32_t capacity, uint32_t room)
        : header(*reinterpret_cast<Header *>(
              shared_memory +
              Team::number_in_block() * (plan_pool_bytes(Team::THREADS, capacity + room, WIDTH) / 16))),
          histogram(reinterpret_cast<uint32_t *>(&header) + POOL_HEADER_BYTES(Team::THREADS) / 4),
          spare(reinterpret_cast<Pair *>(histogram + BINS) + capacity), pairs(spare - capacity),
          capacity(capacity), room(room)
    {
    }

    // A barrier must come between this and the next offer().
    DEVICE void clear() const
    {
        if (Team::member() == 0) {
            header.reserved = 0;
        }
    }

    // A barrier must come between the last offer() and this.
    DEVICE uint32_t size() const { return header.reserved <= capacity ? header.reserved : header.filled; }

    // Slots for the team's own exchanges between calls.
    DEVICE Pair *pair_slots() const { return header.highs; }
    DEVICE uint32_t *sum_slots() const { return header.sums; }

    // Each member offers its own `count` pairs, and write(place) stores them from there on. If they do not
    // all fit, none is taken and the member gets false: nothing is ever dropped.
    template <class Write>
    DEVICE bool offer(uint32_t count, Write write) const
    {
        if (!__any_sync(ALL_LANES, count)) {
            return true;
        }
        const uint32_t start = atomicAdd(&header.reserved, count); // compiles to one atomic for the warp
        const bool fits = start + count <= capacity;
        if (fits && count) {
            write(pairs + start);
        } else if (!fits && start <= capacity) {
            header.filled = start;
        }
        return fits || count == 0;
    }

    // Returns a bound that from k to `limit` of the `count` pairs reach, where k <= limit < count.
    DEVICE Pair find_bound(uint32_t count, uint32_t k, uint32_t limit) const
    {
        Pair low = 0;
        Pair high = ~Pair(0);
        for (;;) { // each round leaves one bin, so the range shrinks until it holds one pair
            Bins bins = measure(count, low, high);
            Boundary boundary = count_bins(count, bins, k);
            low = bins.bottom(boundary.bin);
            if (boundary.through <= limit) {
                return low;
            }
            high = bins.top(boundary.bin);
            k -= boundary.before;
            limit -= boundary.before;
        }
    }

    // Keeps only the pairs that reach such a bound, with `limit` at most `room`. Ends with a barrier.
    static __device__ __noinline__ Pair cut(uint32_t capacity, uint32_t room, uint32_t k, uint32_t limit)
    {
        const Pool pool(capacity, room);
        const uint32_t count = pool.size();
        const Pair bound = pool.find_bound(count, k, limit);
        pool.clear();
        Team::sync();
        for_each(count, [&](uint32_t i) {
            if (pool.pairs[i] >= bound) {
                pool.spare[atomicAdd(&pool.header.reserved, 1)] = pool.pairs[i];
            }
        });
        Team::sync();
        for_each(pool.header.reserved, [&](uint32_t i) { pool.pairs[i] = pool.spare[i]; });
        Team::sync();
        return bound;
    }

    template <class Visit>
    static DEVICE void for_each(uint32_t count, Visit visit)
    {
#pragma unroll 1
        for (uint32_t i = Team::member(); i < count; i += Team::THREADS) {
            visit(i);
        }
    }

    // Returns the best k of the `count` pairs in order, the best first. If too many lie close to the k-th for
    // that, it returns null and they need a cut.
    DEVICE const Pair *sort(uint32_t count, uint32_t k) const
    {
        if (count <= min(RUN, room)) {
            for_each(count, [&](uint32_t i) { spare[count_greater(pairs, 0, count, pairs[i])] = pairs[i]; });
            Team::sync();
            return spare;
        }
        Bins bins = measure(count, 0, ~Pair(0));
        Boundary boundary = count_bins(count, bins, k);
        if (boundary.through > room) {
            return nullptr;
        }
        Pair least = bins.bottom(boundary.bin);
        for_each(count, [&](uint32_t i) {
            Pair pair = pairs[i];
            if (pair >= least) {
                spare[atomicAdd(&histogram[bins.of(pair)], 1)] = pair;
            }
        });
        Team::sync(); // the histogram now holds where each bin ends
        return sort_bins(boundary.through, bins);
    }

private:
    // Empties the histogram, and fits bins to the pairs within low..high; there are some.
    DEVICE Bins measure(uint32_t count, Pair low, Pair high) const
    {
        Bins bins = {0, ~Pair(0), 0};
        for_each(count, [&](uint32_t i) {
            Pair pair = pairs[i];
            if (pair >= low && pair <= high) {
                bins.high = greater_of(bins.high, pair);
                bins.low = lesser_of(bins.low, pair);
            }
        });
        reinterpret_cast<uint4 *>(histogram)[Team::member()] = uint4{};
        bins.high = warp_max(bins.high);
        bins.low = warp_min(bins.low);
        if constexpr (Team::WARPS == 1) {
            Team::sync();
        } else {
            if (lane_id() == 0) {
                header.lows[Team::warp()] = bins.low;
            }
            bins.high = warp_max(Team::exchange(bins.high, Pair(0), header.highs));
            bins.low = warp_min(header.lows[lane_id() % Team::WARPS]);
        }
        bins.shift = bit_length((bins.high - bins.low) / BINS);
        return bins;
    }

    // Leaves in the histogram where each bin starts, and finds the k-th best of the pairs in the bins' range.
    DEVICE Boundary count_bins(uint32_t count, const Bins &bins, uint32_t k) const
    {
        for_each(count, [&](uint32_t i) {
            Pair pair = pairs[i];
            if (pair >= bins.low && pair <= bins.high) {
                atomicAdd(&histogram[bins.of(pair)], 1);
            }
        });
        Team::sync();

        static_assert(POOL_BINS_PER_THREAD == 4);
        uint4 &mine = reinterpret_cast<uint4 *>(histogram)[Team::member()];
        uint4 sizes = mine;
        uint32_t total;
        uint32_t starts[5] = {Team::sum_before(sizes.x + sizes.y + sizes.z + sizes.w, header.sums, total)};
        starts[1] = starts[0] + sizes.x;
        starts[2] = starts[1] + sizes.y;
        starts[3] = starts[2] + sizes.z;
        starts[4] = starts[3] + sizes.w;
        mine = {starts[0], starts[1], starts[2], starts[3]};
        if (starts[0] < k && k <= starts[4]) {
#pragma unroll
            for (uint32_t i = 0; i < 4; i++) {
                if (starts[i] < k) {
                    header.boundary = {4 * Team::member() + i, starts[i], starts[i + 1]};
                }
            }
        }
        Team::sync();
        return header.boundary;
    }

    static DEVICE uint32_t count_greater(const Pair *array, uint32_t from, uint32_t to, Pair pair)
    {
        uint32_t greater = 0;
#pragma unroll 2
        for (uint32_t i = from; i < to; i++) {
            greater += array[i] > pair;
        }
        return greater;
    }

    // The same in a part that is sorted.
    static DEVICE uint32_t search_greater(const Pair *array, uint32_t from, uint32_t to, Pair pair)
    {
        uint32_t low = from;
        while (low < to) {
            uint32_t middle = (low + to) / 2;
            if (array[middle] > pair) {
                low = middle + 1;
            } else {
                to = middle;
            }
        }
        return low - from;
    }

    // Sorts each bin of `spare`. Most hold a few pairs and are one run; a crowded one takes a merge sort.
    DEVICE const Pair *sort_bins(uint32_t count, const Bins &bins) const
    {
        auto extent = [&](Pair pair) {
            uint32_t bin = bins.of(pair);
            return uint2{bin ? histogram[bin - 1] : 0, histogram[bin]};
        };
        uint32_t largest = 0;
        for_each(count, [&](uint32_t i) {
            Pair pair = spare[i];
            auto [from, to] = extent(pair);
            uint32_t run_start = i - (i - from) % RUN;
            pairs[run_start + count_greater(spare, run_start, min(run_start + RUN, to), pair)] = pair;
            largest = max(largest, to - from);
        });

        Pair *runs = pairs;
        Pair *merged = spare;
        for (uint32_t run = RUN; Team::any(largest > run); run *= 2) {
            for_each(count, [&](uint32_t i) {
                Pair pair = runs[i];
                auto [from, to] = extent(pair);
                uint32_t in_run = (i - from) & (run - 1);
                uint32_t other = from + ((i - from - in_run) ^ run);
                uint32_t greater = search_greater(runs, other, min(other + run, to), pair);
                merged[min(i - in_run, other) + in_run + greater] = pair;
            });
            Pair *emptied = runs;
            runs = merged;
            merged = emptied;
        }
        return runs;
    }
};

} // namespace
