// What the two scans share: which tiles a warp takes, and how it lists what survives.
#pragma once

#include "kernels/search/cuda/pass.cuh"

namespace
{

// Each block takes a run of tiles, which its warps take in turn, passing over those that no query wants.
template <uint32_t warps>
struct Route {
    uint32_t first, end; // lane i looks ahead to tile first + i * warps
    uint32_t wanted;     // of that tile's rows; 0 once it has been taken
    Cursor cursor;

    DEVICE static uint32_t start(const search_task &task, uint32_t block)
    {
        return uint32_t(uint64_t(tiles_of(task)) * block / gridDim.y);
    }

    DEVICE explicit Route(const search_task &task)
        : first(start(task, blockIdx.y) + __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0)),
          end(start(task, blockIdx.y + 1)), cursor(task, first * SEARCH_TILE)
    {
        look_ahead(task);
    }

    DEVICE void look_ahead(const search_task &task)
    {
        const uint32_t tile = first + threadIdx.x % WARP * warps;
        wanted = tile >= end ? 0 : task.wanted ? task.wanted[tile] : ~0U;
    }

    DEVICE void move(const search_task &task, Place &place)
    {
        const uint32_t lane = threadIdx.x % WARP;
        uint32_t left;
        while (!(left = __ballot_sync(ALL_LANES, wanted)) && (first += WARP * warps) < end) {
            look_ahead(task);
        }
        place.number = NO_ROW;
        place.is_present = false;
        if (left) {
            const uint32_t next = __ffs(left) - 1, number = (first + next * warps) * SEARCH_TILE + lane;
            cursor.advance(task, number);
            place.point(task, cursor, number);
            place.is_present &= __shfl_sync(ALL_LANES, wanted, next) >> lane & 1;
            wanted = lane == next ? 0 : wanted;
        }
    }
};

// Where queries differ in their filters, lane i holds a tile's marks for queries i, 32 + i and so on.
template <uint32_t width>
struct Marks {
    static constexpr uint32_t WORDS = (width + WARP - 1) / WARP;
    uint32_t words[WORDS];

    template <class Shared>
    DEVICE void load(const search_task &task, const Shared &shared, bool is_mixed, uint32_t number)
    {
#pragma unroll
        for (uint32_t word = 0; word < WORDS; word++) {
            words[word] = ~0U;
        }
        if (is_mixed && number != NO_ROW) {
#pragma unroll
            for (uint32_t word = 0; word < WORDS; word++) {
                words[word] = shared.marks(task, (word * WARP + threadIdx.x % WARP) % width, number);
            }
        }
    }

    // Of a query that is known to be in this word.
    DEVICE uint32_t of(uint32_t query, uint32_t word) const
    {
        return __shfl_sync(ALL_LANES, words[word], query);
    }

    DEVICE uint32_t of(uint32_t query) const
    {
        uint32_t marks = 0;
#pragma unroll
        for (uint32_t word = 0; word < WORDS; word++) {
            const uint32_t next = of(query, word);
            marks = query / WARP == word ? next : marks;
        }
        return marks;
    }
};

DEVICE Test make_test(const search_state &state)
{
    return {state.gauge.weights, state.level};
}

// Tests a ceiling that is made with the greatest error and norm of several rows, which then share that
// arithmetic. Those may be infinite, so the sums are fused: a product that overflowed could make them a NaN.
DEVICE bool may_reach(const Test &test, float error, float norm, const search_terms &row, int32_t product)
{
    const float slack = test.weights.error * error + test.weights.norm * norm;
    return fmaf(row.scale, float(product), fmaf(test.weights.offset, row.offset, slack)) >= test.level;
}

// Returns value(index), for an index under `count`, where value() is a register and so has no address.
template <uint32_t count, class Value>
DEVICE int32_t pick(uint32_t index, Value value, uint32_t first = 0)
{
    if constexpr (count == 1) {
        return value(first);
    } else {
        const int32_t low = pick<count / 2>(index, value, first),
                      high = pick<count / 2>(index, value, first + count / 2);
        return index & count / 2 ? high : low;
    }
}

// A warp's hits, of `rows` rows that are `spacing` apart. They are queued so as to wait for places less
// often.
template <uint32_t width, uint32_t rows, uint32_t spacing>
struct Queue {
    const search_task &task;
    const Test *tests;
    Hit *hits;
    uint32_t count;

    // Adds make(i) for each bit i of each lane's `bits`. All lanes make each call together.
    template <class Make>
    DEVICE void add(uint32_t bits, Make make)
    {
        for (uint32_t lanes; (lanes = __ballot_sync(ALL_LANES, bits)); bits &= bits - 1) {
            const Hit hit = make(bits ? __ffs(bits) - 1 : 0);
            if (bits) {
                hits[count + __popc(lanes & ((1U << threadIdx.x % WARP) - 1))] = hit;
            }
            count += __popc(lanes);
            if (count >= WARP) {
                list_from(count - WARP);
            }
        }
    }

    // Lists the survivors among the last hits, up to one for each lane.
    DEVICE void list_from(uint32_t first)
    {
        __syncwarp();
        if (first + threadIdx.x % WARP < count) {
            const Hit hit = hits[first + threadIdx.x % WARP];
            const uint32_t query = blockIdx.x * width + hit.query;
            uint32_t passed = 0;
#pragma unroll
            for (uint32_t row = 0; row < rows; row++) {
                passed |= hit.ceilings[row] >= tests[hit.query].level ? hit.allowed & 1U << row * spacing : 0;
            }
            uint32_t place = passed ? atomicAdd(&task.states[query].survivors, __popc(passed)) : 0;
#pragma unroll
            for (uint32_t row = 0; row < rows; row++) {
                if (passed >> row * spacing & 1 && place < task.survivor_room) {
                    task.survivors[query * task.survivor_room + place++] = {hit.number + row * spacing,
                                                                            hit.ceilings[row]};
                }
            }
        }
        __syncwarp();
        count = first;
    }
};

} // namespace
