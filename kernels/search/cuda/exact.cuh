// Exact scores. A warp takes a row, and its lanes are the score's 32 partial sums.
#pragma once

#include "kernels/search/cuda/order.cuh"
#include "kernels/search/cuda/rows.cuh"

#include <type_traits>

namespace
{

DEVICE double add_partial_sums(double sum)
{
#pragma unroll
    for (uint32_t distance = WARP / 2; distance; distance /= 2) {
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    }
    return sum;
}

struct Sums {
    double terms, square;
};

// A row is read once, and should not push the query out of the cache.
template <uint32_t dtype>
DEVICE float load_element(const void *row, size_t j)
{
    using Element = std::conditional_t<dtype == GPUTOPK_FLOAT32, float, uint16_t>;
    const Element element = __ldcs(static_cast<const Element *>(row) + j);
    return search_element(&element, dtype, 0);
}

// Adds a lane's next `steps` terms, all of whose loads are in flight together. If `ragged`, the dimension may
// end among them; the zeros that stand in change no sum, since none is ever -0.
template <uint32_t metric, uint32_t dtype, uint32_t steps, bool ragged>
DEVICE void add_terms(Sums &sums, const float *query, const void *row, size_t first, uint32_t dimension)
{
    float x[steps];
#pragma unroll
    for (uint32_t i = 0; i < steps; i++) {
        x[i] = !ragged || first + i * WARP < dimension ? load_element<dtype>(row, first + i * WARP) : 0;
    }
    __syncwarp(); // or the compiler would put most of those loads off
#pragma unroll
    for (uint32_t i = 0; i < steps; i++) {
        const float q = !ragged || first + i * WARP < dimension ? query[first + i * WARP] : 0;
        sums.terms = search_add_term(metric, sums.terms, q, x[i]);
        sums.square = search_add_term(GPUTOPK_DOT, sums.square, x[i], x[i]);
    }
}

template <uint32_t metric, uint32_t dtype>
DEVICE Sums sum_row(const float *query, const void *row, uint32_t dimension)
{
    constexpr uint32_t LONG = 24, MIDDLE = 12, SHORT = 4;

    Sums sums = {};
    uint32_t done = 0;
#pragma unroll 1
    for (; done + LONG * WARP <= dimension; done += LONG * WARP) {
        add_terms<metric, dtype, LONG, false>(sums, query, row, done + threadIdx.x % WARP, dimension);
    }
    if (done + MIDDLE * WARP <= dimension) {
        add_terms<metric, dtype, MIDDLE, false>(sums, query, row, done + threadIdx.x % WARP, dimension);
        done += MIDDLE * WARP;
    }
#pragma unroll 1
    for (; done < dimension; done += SHORT * WARP) {
        add_terms<metric, dtype, SHORT, true>(sums, query, row, done + threadIdx.x % WARP, dimension);
    }
    return {add_partial_sums(sums.terms), metric == GPUTOPK_COSINE ? add_partial_sums(sums.square) : 0};
}

template <uint32_t metric>
DEVICE Sums sum_row(const search_space &space, const float *query, const void *row)
{
    return space.dtype == GPUTOPK_FLOAT32   ? sum_row<metric, GPUTOPK_FLOAT32>(query, row, space.dimension)
           : space.dtype == GPUTOPK_FLOAT16 ? sum_row<metric, GPUTOPK_FLOAT16>(query, row, space.dimension)
                                            : sum_row<metric, GPUTOPK_BFLOAT16>(query, row, space.dimension);
}

// Where a block's query keeps its entries: those better than `bar` go to places from first + *count on.
struct Harvest {
    search_entry bar;
    uint32_t first;
    uint32_t *count;
};

// What every entry with this score or a better one beats.
DEVICE search_entry bar_of(uint32_t metric, float score)
{
    return {UINT64_MAX, key_of(search_merit(metric, score)) - 1};
}

// Scores a row, or NO_ROW, for each lane of a warp, against query blockIdx.x. Returns how many could win.
DEVICE uint32_t score_rows(const search_task &task, uint32_t number, const Harvest &harvest)
{
    const search_space &space = task.job.space;
    const search_query &query = task.job.queries[blockIdx.x];
    const float *const vector = task.job.vectors + blockIdx.x * space.dimension;
    search_state &state = task.states[blockIdx.x];
    const Row row = number == NO_ROW ? Row{} : find_row(task, query, number);
    const uint32_t present = __ballot_sync(ALL_LANES, row.vector != nullptr);

    Sums mine = {};
    for (uint32_t left = present; left; left &= left - 1) {
        const uint32_t lane = __ffs(left) - 1;
        const void *const x =
            reinterpret_cast<const void *>(__shfl_sync(ALL_LANES, uintptr_t(row.vector), lane));
        const Sums sums = space.metric == GPUTOPK_DOT      ? sum_row<GPUTOPK_DOT>(space, vector, x)
                          : space.metric == GPUTOPK_COSINE ? sum_row<GPUTOPK_COSINE>(space, vector, x)
                                                           : sum_row<GPUTOPK_L2>(space, vector, x);
        mine = lane == threadIdx.x % WARP ? sums : mine;
    }
    if (row.vector) {
        const float score = search_score_of_sums(space.metric, mine.terms, state.square, mine.square);
        const search_entry entry = entry_of(space.metric, query, score, row.id);
        if (is_better(entry, harvest.bar)) {
            const uint32_t place = harvest.first + atomicAdd(harvest.count, 1);
            if (place < task.entry_room) {
                task.entries[size_t(blockIdx.x) * task.entry_room + place] = entry;
            }
        }
    }
    if (present && threadIdx.x % WARP == 0) {
        atomicAdd(&state.scored, __popc(present));
    }
    return __popc(present);
}

} // namespace
