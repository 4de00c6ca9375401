// The wide regime's first half: from a row to its candidates, in order. See wide.cuh.
//
// A row's *pieces* are its head, its tiles and its tail. Each block takes a chunk of consecutive pieces.
#include "kernels/cuda/pool.cuh"
#include "kernels/cuda/tile.cuh"
#include "kernels/cuda/wide.cuh"
#include "kernels/guess.h"

namespace
{

constexpr int TILE_SIZE = WIDE_TILE_VECTORS / WIDE_THREADS;
constexpr uint32_t DRAW_STEP = UINT32_MAX / GUESS_DRAWS + 1; // spreads the draws over 32 bits

// Where the filter put a piece's candidates.
struct alignas(8) Place {
    uint32_t at, count;
};

DEVICE uint32_t tiles_of(const Row &row)
{
    return (row.vectors + WIDE_TILE_VECTORS - 1) / WIDE_TILE_VECTORS;
}

DEVICE Span pieces_of_chunk(const Row &row)
{
    const uint64_t pieces = tiles_of(row) + 2;
    return {uint32_t(pieces * blockIdx.x / gridDim.x), uint32_t(pieces * (blockIdx.x + 1) / gridDim.x)};
}

// Walks through a chunk. For each piece it calls visit(piece, counts, for_each): `counts` has 16 bits for
// each of this thread's vectors, and for_each(i, take) gives take() the pairs that passed in vector i.
template <class Visit>
DEVICE void sift_chunk(const Row &row, Pair bound, Visit visit)
{
    const Sieve sieve(row.ranker, bound);
    const Span pieces = pieces_of_chunk(row);
    const uint32_t tiles = tiles_of(row);
    for (uint32_t piece = pieces.from; piece < pieces.to; piece++) {
        Tile<TILE_SIZE, WIDE_THREADS> tile = {};
        bool with_edge = false;
        if (piece == 0 || piece > tiles) {
            bool mine = threadIdx.x < row.edges() && (threadIdx.x < row.head) == (piece == 0);
            with_edge = mine && row.passes(row.edge_index(threadIdx.x), bound);
        } else {
            const uint32_t first = (piece - 1) * WIDE_TILE_VECTORS;
            tile.load(row, first + threadIdx.x);
            const uint32_t ahead = first + WIDE_TILE_VECTORS + threadIdx.x * LINE_VECTORS;
            if (piece + 1 < pieces.to && threadIdx.x < WIDE_TILE_VECTORS / LINE_VECTORS &&
                ahead < row.vectors) {
                prefetch_line(row.body() + ahead);
            }
            tile.sift(row, sieve);
        }
        uint64_t counts = with_edge;
#pragma unroll
        for (int i = 0; i < TILE_SIZE; i++) {
            counts += uint64_t(__popc(tile.bits(i))) << 16 * i;
        }
        visit(piece, counts, [&](int i, auto take) {
            if (i == 0 && with_edge) {
                take(row.pair_at(row.edge_index(threadIdx.x)));
            }
            tile.for_each(i, [&](uint32_t index) { take(row.pair_at(index)); });
        });
    }
}

// Groups of single elements, since a run of winners would count many times over in a cache line.
DEVICE guess guess_for(const WideRow &row)
{
    if (row.length <= row.wide.candidates || row.owner.plan.guessing == GUESS_TOO_LOW) {
        return {0, 0};
    }
    if (row.owner.plan.guessing == GUESS_TOO_HIGH) {
        return {1, 1};
    }
    guess place = guess_place(float(row.k) / float(row.length), GUESS_DRAWS, row.wide.groups);
    return place.within < GUESS_DRAWS ? place : guess{0, 0};
}

__global__ __launch_bounds__(WIDE_THREADS, 2) void sample(const __grid_constant__ wave wave)
{
    await_previous_kernel();
    const WideRow row(wave);
    const guess place = guess_for(row);
    if (!place.within) {
        return;
    }
    // The pool needs pairs that differ, and two draws may meet. So a draw's number stands in for its index,
    // and the index is worked out again for the one that is chosen.
    auto index_of = [&](uint32_t draw) {
        uint32_t within = scramble(blockIdx.x * GUESS_DRAWS + draw) / GUESS_DRAWS;
        return row.start + __umulhi(draw * DRAW_STEP + within, row.length);
    };
    const uint32_t flip = row.ranker.prefers_larger_index() ? 0 : GUESS_DRAWS - 1;
    const Pool<Block> pool(GUESS_DRAWS, 0);
    Bits drawn[GUESS_DRAWS / WIDE_THREADS];
#pragma unroll
    for (uint32_t i = 0; i < GUESS_DRAWS / WIDE_THREADS; i++) {
        drawn[i] = row.elements[index_of(i * WIDE_THREADS + threadIdx.x)];
    }
#pragma unroll
    for (uint32_t i = 0; i < GUESS_DRAWS / WIDE_THREADS; i++) {
        uint32_t draw = i * WIDE_THREADS + threadIdx.x;
        Word key = key_of(row.ranker.pair(drawn[i], 0));
        pool.pairs[draw] = make_pair(row.allows(index_of(draw)) ? key : 0, (draw ^ flip) * DRAW_STEP);
    }
    const Pair bound = pool.find_bound(GUESS_DRAWS, place.within, place.within);

    // The chosen draw is the least that reaches the bound.
    Pair least = ~Pair(0);
    for (uint32_t draw = threadIdx.x; draw < GUESS_DRAWS; draw += WIDE_THREADS) {
        least = pool.pairs[draw] >= bound ? lesser_of(least, pool.pairs[draw]) : least;
    }
    least = warp_min(Block::exchange(warp_min(least), ~Pair(0), pool.pair_slots()));
    if (threadIdx.x == 0) {
        uint32_t index = index_of(tie_of(least) / DRAW_STEP ^ flip);
        row.part<Pair>(row.wide.guesses, row.wide.groups)[blockIdx.x] =
            make_pair(key_of(least), row.ranker.tie(index));
    }
}

// The row's guess, lowered to the end of a vector. The sieve then lets through exactly what reaches it, so
// that k candidates are sure to hold the winners.
DEVICE Pair guessed_bound(const WideRow &row)
{
    const guess place = guess_for(row);
    if (!place.within) {
        return 0;
    }
    const Pair *guesses = row.part<Pair>(row.wide.guesses, row.wide.groups);
    const Pair bound = warp_nth_pair(lane_id() < row.wide.groups ? guesses[lane_id()] : 0, place.across);
    const uint32_t vector = (row.ranker.index(tie_of(bound)) - row.index_of(0)) / VECTOR_SIZE;
    return vector < row.vectors ? make_pair(key_of(bound), row.ranker.worst_tie(row.index_of(vector)))
                                : bound;
}

__global__ __launch_bounds__(WIDE_THREADS, 2) void filter(const __grid_constant__ wave wave)
{
    __shared__ uint64_t sums[Block::WARPS];
    __shared__ uint32_t piece_start;
    await_previous_kernel();
    const WideRow row(wave);
    if (wave.second_round && !row.guess_failed()) {
        return;
    }
    const Pair bound =
        greater_of(row.ranker.floor(), wave.second_round ? row.state.search_bound : guessed_bound(row));
    Pair *const buffer = row.buffer(1);
    uint32_t chunk_total = 0;

    sift_chunk(row, bound, [&](uint32_t piece, uint64_t counts, auto for_each) {
        uint64_t totals;
        const uint64_t before = Block::sum_before(counts, sums, totals);
        const uint32_t count =
            uint16_t(totals) + uint16_t(totals >> 16) + uint16_t(totals >> 32) + uint16_t(totals >> 48);
        if (threadIdx.x == 0) {
            piece_start = count ? atomicAdd(&row.state.passed[wave.second_round], count) : 0;
            row.part<Place>(row.wide.places, row.wide.pieces)[piece] = {piece_start, count};
        }
        __syncthreads(); // the next write to piece_start follows the barrier in the next sum_before()
        chunk_total += count;
        uint32_t start = piece_start;
        if (start + count <= row.wide.candidates) {
#pragma unroll
            for (int i = 0; i < TILE_SIZE; i++) {
                Pair *place = buffer + start + uint16_t(before >> 16 * i);
                for_each(i, [&](Pair pair) { *place++ = pair; });
                start += uint16_t(totals >> 16 * i);
            }
        }
    });

    if (threadIdx.x == 0) {
        row.part<uint32_t>(row.wide.chunk_totals, row.wide.filter_chunks)[blockIdx.x] = chunk_total;
        if (blockIdx.x == 0 && !wave.second_round) {
            row.state.guessed = bound != row.ranker.floor();
        }
    }
}

// Picks the digit that holds the k-th best, from the histogram of all blocks, and empties that.
DEVICE void choose_digit(const WideRow &row, uint32_t shift)
{
    constexpr uint32_t EACH = (1 << WIDE_SEARCH_BITS) / WIDE_THREADS;
    __shared__ uint32_t sums[Block::WARPS];
    WideState &state = row.state;
    const uint32_t top = (WIDE_THREADS - threadIdx.x) * EACH - 1;
    const uint32_t known_above = state.search_above;
    uint32_t counts[EACH];
    uint32_t sum = 0;
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        counts[i] = atomicExch(&state.histogram[top - i], 0);
        sum += counts[i];
    }
    uint32_t total;
    uint32_t above = known_above + Block::sum_before(sum, sums, total);
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        if (above < row.k && above + counts[i] >= row.k) {
            state.search_bound |= Pair(top - i) << shift;
            state.search_above = above;
            state.search_ended = above + counts[i] + VECTOR_SIZE <= row.wide.candidates;
        }
        above += counts[i];
    }
    if (threadIdx.x == 0 && known_above + total < row.k) {
        state.search_ended = true; // fewer than k may win at all
    }
}

// One digit of a radix selection over the whole pairs, which ends as soon as what reaches the bound fits.
__global__ __launch_bounds__(WIDE_THREADS, 2) void search(const __grid_constant__ wave wave)
{
    __shared__ uint32_t histogram[1 << WIDE_SEARCH_BITS];
    await_previous_kernel();
    const WideRow row(wave);
    WideState &state = row.state;
    if (!row.guess_failed() || state.search_ended) {
        return;
    }
    const Pair prefix = state.search_bound;
    for (uint32_t bin = threadIdx.x; bin < 1U << wave.bits; bin += WIDE_THREADS) {
        histogram[bin] = 0;
    }
    __syncthreads();
    sift_chunk(row, greater_of(prefix, row.ranker.floor()), [&](uint32_t, uint64_t, auto for_each) {
#pragma unroll
        for (int i = 0; i < TILE_SIZE; i++) {
            for_each(i, [&](Pair pair) {
                Pair digit = (pair ^ prefix) >> wave.shift;
                if (digit < Pair(1) << wave.bits) {
                    atomicAdd(&histogram[uint32_t(digit)], 1);
                }
            });
        }
    });
    __syncthreads();
    for (uint32_t bin = threadIdx.x; bin < 1U << wave.bits; bin += WIDE_THREADS) {
        if (histogram[bin]) {
            atomicAdd(&state.histogram[bin], histogram[bin]);
        }
    }

    __threadfence();
    __syncthreads();
    if (Block::any(threadIdx.x == 0 && atomicInc(&state.blocks_done, gridDim.x - 1) == gridDim.x - 1)) {
        __threadfence();
        choose_digit(row, wave.shift);
    }
}

// Runs on the filter's grid.
__global__ __launch_bounds__(WIDE_THREADS, 2) void gather(const __grid_constant__ wave wave)
{
    constexpr uint32_t AT_ONCE = 4;
    __shared__ uint32_t sums[2][Block::WARPS];
    __shared__ uint32_t starts[WIDE_THREADS];
    await_previous_kernel();
    const WideRow row(wave);
    const uint32_t candidates = row.candidates();
    if (!candidates) {
        return;
    }
    static_assert(WIDE_MAX_CHUNKS <= WIDE_THREADS);
    const uint32_t *chunk_totals = row.part<uint32_t>(row.wide.chunk_totals, row.wide.filter_chunks);
    const Place *places = row.part<Place>(row.wide.places, row.wide.pieces);
    const Pair *source = row.buffer(1);
    Pair *target = row.buffer(0);
    const bool backwards = row.ranker.prefers_larger_index();
    uint32_t start;
    Block::sum_before(threadIdx.x < blockIdx.x ? chunk_totals[threadIdx.x] : 0, sums[0], start);

    const Span pieces = pieces_of_chunk(row);
    for (uint32_t first = pieces.from; first < pieces.to; first += WIDE_THREADS) {
        const uint32_t count = min(pieces.to - first, WIDE_THREADS);
        uint32_t total;
        starts[threadIdx.x] =
            start +
            Block::sum_before(threadIdx.x < count ? places[first + threadIdx.x].count : 0, sums[1], total);
        __syncthreads();

        // A warp copies each piece where they are small, and the whole block where they are not.
        const uint32_t width = total / count < WIDE_THREADS ? WARP : WIDE_THREADS;
        for (uint32_t piece = threadIdx.x / width; piece < count; piece += WIDE_THREADS / width) {
            const Place place = places[first + piece];
            for (uint32_t i = threadIdx.x % width; i < place.count; i += AT_ONCE * width) {
                Pair pairs[AT_ONCE];
#pragma unroll
                for (uint32_t j = 0; j < AT_ONCE; j++) {
                    pairs[j] = source[place.at + min(i + j * width, place.count - 1)];
                }
#pragma unroll
                for (uint32_t j = 0; j < AT_ONCE; j++) {
                    uint32_t at = starts[piece] + i + j * width;
                    if (i + j * width < place.count) {
                        target[backwards ? candidates - 1 - at : at] = pairs[j];
                    }
                }
            }
        }
        start += total;
    }
}

} // namespace

KERNEL_DEFINE_LISTER(wide_filter, ELEMENT_BYTES)
{
    kernels[KERNEL_SAMPLE] = reinterpret_cast<const void *>(sample);
    kernels[KERNEL_FILTER] = reinterpret_cast<const void *>(filter);
    kernels[KERNEL_SEARCH] = reinterpret_cast<const void *>(search);
    kernels[KERNEL_GATHER] = reinterpret_cast<const void *>(gather);
}
