// Keys and entries, and how a block selects and sorts them. All of its threads make those
// calls.
#pragma once

#include "kernels/common/cuda/ptx.cuh"
#include "kernels/search/cuda/task.h"

namespace
{

constexpr uint32_t WARP = 32;
constexpr uint32_t ALL_LANES = ~0U;
constexpr uint32_t SIGN = 1U << 31;

// Keys are ordered as the numbers are. Both zeros have the same, and none is 0.
DEVICE uint32_t key_of(float number)
{
    const uint32_t bits = __float_as_uint(number);
    return bits > SIGN ? ~bits : bits | SIGN;
}

DEVICE float number_of(uint32_t key)
{
    return __uint_as_float(key & SIGN ? key ^ SIGN : ~key);
}

// Below the id, the tie keeps the score's sign, which the key of a zero has lost.
DEVICE search_entry entry_of(uint32_t metric, const search_query &query, float score, int64_t id)
{
    const uint64_t order = query.prefers_larger_id ? id : INT64_MAX - id;
    return {order << 1 | __float_as_uint(score) >> 31, key_of(search_merit(metric, score))};
}

DEVICE void write_winner(const search_job &job, const search_query &query, uint32_t place, search_entry entry)
{
    const int64_t order = int64_t(entry.tie >> 1);
    job.ids[query.at + place] = query.prefers_larger_id ? order : INT64_MAX - order;
    job.scores[query.at + place] = copysignf(number_of(entry.key), entry.tie & 1 ? -1.0F : 1.0F);
}

DEVICE bool is_better(search_entry one, search_entry other)
{
    return (one.key > other.key) | ((one.key == other.key) & (one.tie > other.tie));
}

// The sum over this lane and those before it.
DEVICE uint32_t warp_scan(uint32_t value)
{
#pragma unroll
    for (uint32_t distance = 1; distance < WARP; distance *= 2) {
        value = add_from_before(value, distance);
    }
    return value;
}

struct Cut {
    uint32_t key;
    uint32_t ties; // how many of those with this key are wanted; 0 if all of them may be taken
};

// Finds a key that n of key(0) to key(count - 1) reach, and but for ties no more than n + slack. Keys of 0
// are left out, and if fewer than n remain, the cut's key is 0. A histogram of their range is nearly always
// enough; otherwise it is taken again, of the bin in which the cut lies.
template <class Key>
DEVICE Cut find_cut(uint32_t count, uint32_t n, uint32_t slack, Key key)
{
    constexpr uint32_t BITS = 8, BINS = 1 << BITS, EACH = BINS / WARP;
    static_assert(SEARCH_THREADS >= BINS);
    __shared__ uint32_t bins[BINS]; // from the greatest keys down
    __shared__ uint32_t least, most;
    __shared__ struct {
        uint32_t bin, above, within;
    } found;

    if (threadIdx.x == 0) {
        least = UINT32_MAX, most = 0;
    }
    uint32_t low = UINT32_MAX, high = 0;
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        const uint32_t next = key(i);
        low = min(low, next - 1), high = max(high, next);
    }
    __syncthreads();
    atomicMin(&least, low);
    atomicMax(&most, high);
#pragma unroll 1
    for (bool is_first = true;; is_first = false) {
        if (threadIdx.x < BINS) {
            bins[threadIdx.x] = 0;
        }
        __syncthreads();
        if (is_first) {
            high = max(most, 1U), low = min(least, high - 1) + 1;
        }
        const uint32_t shift = max(32 - int(BITS) - __clz(int(high - low)), 0);
#pragma unroll 4
        for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
            const uint32_t next = key(i);
            if (next >= low && next <= high) {
                atomicAdd(&bins[(high - next) >> shift], 1);
            }
        }
        __syncthreads();
        if (threadIdx.x < WARP) {
            uint32_t mine[EACH], sum = 0;
#pragma unroll
            for (uint32_t i = 0; i < EACH; i++) {
                sum += mine[i] = bins[EACH * threadIdx.x + i];
            }
            uint32_t above = warp_scan(sum) - sum;
#pragma unroll
            for (uint32_t i = 0; i < EACH; above += mine[i++]) {
                if (above < n && n <= above + mine[i]) {
                    found = {EACH * threadIdx.x + i, above, mine[i]};
                }
            }
            if (threadIdx.x == WARP - 1 && above < n) {
                found = {BINS, above, 0};
            }
        }
        __syncthreads();
        n -= found.above;
        if (found.bin == BINS) {
            return {0, n};
        }
        high -= found.bin << shift;
        low = high - min(high - low, (1U << shift) - 1);
        const bool is_close = found.within <= n + slack;
        if (is_close || shift == 0) {
            return {low, is_close ? 0 : n};
        }
    }
}

// Entries in shared memory.
struct Sorter {
    uint64_t *ties;
    uint32_t *keys;

    DEVICE Sorter(uint64_t *memory, uint32_t room)
        : ties(memory), keys(reinterpret_cast<uint32_t *>(memory + room))
    {
    }
    DEVICE search_entry get(uint32_t i) const { return {ties[i], keys[i]}; }
    DEVICE void set(uint32_t i, search_entry entry) const { ties[i] = entry.tie, keys[i] = entry.key; }

    // Puts the best first, between two barriers.
    DEVICE void sort(uint32_t count) const
    {
        __syncthreads();
        if (count <= SEARCH_THREADS) {
            sort_by_counting(count);
        } else {
            sort_by_network(count);
        }
    }

private:
    DEVICE void sort_by_counting(uint32_t count) const
    {
        search_entry mine = {};
        uint32_t better = 0;
        if (threadIdx.x < count) {
            mine = get(threadIdx.x);
#pragma unroll 8
            for (uint32_t i = 0; i < count; i++) {
                better += is_better(get(i), mine);
            }
        }
        __syncthreads();
        if (threadIdx.x < count) {
            set(better, mine);
        }
        __syncthreads();
    }

    // Every comparison of this bitonic network points the same way, so those beyond `count` can be left out.
    DEVICE void sort_by_network(uint32_t count) const
    {
        for (uint32_t run = 1; run < count; run *= 2) {
            for (uint32_t distance = run; distance; distance /= 2) {
                for (uint32_t pair = threadIdx.x, i; (i = pair + (pair & -distance)) < count;
                     pair += blockDim.x) {
                    const uint32_t j = i ^ (distance == run ? 2 * run - 1 : distance);
                    if (j < count) {
                        order(i, j);
                    }
                }
                __syncthreads();
            }
        }
    }

    DEVICE void order(uint32_t i, uint32_t j) const
    {
        const search_entry first = get(i), second = get(j);
        if (is_better(second, first)) {
            set(i, second);
            set(j, first);
        }
    }
};

} // namespace
