// Keys and entries, and how a block of SEARCH_THREADS selects and sorts them. All of its threads make those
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
    return one.key != other.key ? one.key > other.key : one.tie > other.tie;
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

struct Nth {
    uint32_t key;
    uint32_t rank; // among those that have this key, from 1
};

// The nth greatest of key(0) to key(count - 1), counting from 1, found a byte at a time. If there are fewer,
// its key is 0.
template <class Key>
DEVICE Nth find_nth(uint32_t count, uint32_t nth, Key key)
{
    constexpr uint32_t BINS = 256, EACH = BINS / WARP;
    static_assert(SEARCH_THREADS == BINS);
    __shared__ uint32_t bins[BINS]; // the greatest byte first
    __shared__ Nth shared;
    Nth found = {0, nth};
    if (count < nth) {
        return found;
    }
#pragma unroll 1
    for (int shift = 24; shift >= 0; shift -= 8) {
        bins[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 4
        for (uint32_t i = threadIdx.x; i < count; i += SEARCH_THREADS) {
            const uint32_t digit = (key(i) ^ found.key) >> shift;
            if (digit < BINS) {
                atomicAdd(&bins[BINS - 1 - digit], 1);
            }
        }
        __syncthreads();
        if (threadIdx.x < WARP) {
            uint32_t mine[EACH], sum = 0;
#pragma unroll
            for (uint32_t i = 0; i < EACH; i++) {
                sum += mine[i] = bins[EACH * threadIdx.x + i];
            }
            uint32_t before = warp_scan(sum) - sum;
#pragma unroll
            for (uint32_t i = 0; i < EACH; before += mine[i++]) {
                if (before < found.rank && found.rank <= before + mine[i]) {
                    shared = {found.key | (BINS - 1 - EACH * threadIdx.x - i) << shift, found.rank - before};
                }
            }
        }
        __syncthreads();
        found = shared;
    }
    return found;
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

    // Puts the best first, between two barriers. Every comparison of this bitonic network points the same
    // way, so those that would reach beyond `count` can be left out.
    DEVICE void sort(uint32_t count) const
    {
        __syncthreads();
        for (uint32_t run = 1; run < count; run *= 2) {
            for (uint32_t distance = run; distance; distance /= 2) {
                for (uint32_t pair = threadIdx.x, i; (i = pair + (pair & -distance)) < count;
                     pair += SEARCH_THREADS) {
                    const uint32_t j = i ^ (distance == run ? 2 * run - 1 : distance);
                    if (j < count) {
                        order(i, j);
                    }
                }
                __syncthreads();
            }
        }
    }

private:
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
