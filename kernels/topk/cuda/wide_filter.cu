// The wide regime's first half: from a row to its candidates, in order. See wide.cuh.
//
// A row's *pieces* are its head, its tiles and its tail. Blocks take them in turn, which shares out a run of
// winners.
#include "kernels/common/cuda/digits.cuh"
#include "kernels/topk/cuda/sample.cuh"
#include "kernels/topk/cuda/wide.cuh"

namespace
{

constexpr uint32_t TILE_VECTORS = WIDE_TILE_VECTORS(WIDTH);
constexpr int TILE_SIZE = TILE_VECTORS / WIDE_THREADS;
constexpr uint32_t DRAWS = GUESS_DRAWS(WIDTH);
constexpr uint32_t DRAW_STEP = UINT32_MAX / DRAWS + 1; // spreads the draws over 32 bits

// Where the filter put a piece's candidates, and where they belong.
struct Place {
    uint32_t at, count, target;
};
static_assert(sizeof(Place) == WIDE_PLACE_BYTES);

DEVICE uint32_t pieces_of(const Row &row)
{
    return (row.vectors + TILE_VECTORS - 1) / TILE_VECTORS + 2;
}

DEVICE Place *places_of(const WideRow &row)
{
    return row.part<Place>(row.wide.places, row.wide.pieces);
}

// For each of this block's pieces, calls visit(piece, first, count, for_each). The piece begins at index
// `first`, `count` of this thread's elements in it reach the bound, and for_each(take) gives take() their
// indices. Threads and indices are in the order of the row.
template <class Visit>
DEVICE void sift_pieces(const Row &row, Pair bound, Visit visit)
{
    const uint32_t tail = pieces_of(row) - 1;
    for (uint32_t end = blockIdx.x; end < 2; end += gridDim.x) {
        const bool exists = threadIdx.x < row.edges() && (threadIdx.x < row.head) == (end == 0);
        const uint32_t index = row.edge_index(threadIdx.x);
        const bool passes = exists && row.pair_at(index) >= bound && row.allows(index);
        visit(end * tail, row.edge_index(end * row.head), passes, [&](auto take) {
            if (passes) {
                take(index);
            }
        });
    }

    const Sieve sieve(row.ranker, bound);
    Tile<TILE_SIZE, true> tile(row, 1);
    for (uint32_t piece = 1 + blockIdx.x; piece < tail; piece += gridDim.x) {
        const uint32_t first = (piece - 1) * TILE_VECTORS;
        tile.load<Caching::EVERYWHERE>(first + threadIdx.x * TILE_SIZE);
        const uint32_t ahead = first + gridDim.x * TILE_VECTORS + threadIdx.x * LINE_VECTORS;
        if (threadIdx.x < TILE_VECTORS / LINE_VECTORS && ahead < row.vectors) {
            prefetch_line(row.body() + ahead);
        }
        tile.prepare();
        visit(piece, row.index_of(first), tile.sift(sieve), [&](auto take) { tile.for_each_index(take); });
    }
}

__global__ __launch_bounds__(WIDE_THREADS, 2) void enlist(const __grid_constant__ wave wave)
{
    constexpr uint32_t AT_ONCE = WIDE_ENLIST_EACH;
    const WideRow row = await_row(wave);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        row.state.guessed = false;
        row.state.passed[0] = row.length;
        row.state.most_key = row.state.least_key_inverted = Bits(~0ULL);
    }
    const uint32_t first = blockIdx.x * AT_ONCE * WIDE_THREADS + threadIdx.x;
    Bits bits[AT_ONCE];
#pragma unroll
    for (uint32_t i = 0; i < AT_ONCE; i++) {
        bits[i] =
            first + i * WIDE_THREADS < row.length ? row.elements[row.start + first + i * WIDE_THREADS] : 0;
    }
#pragma unroll
    for (uint32_t i = 0; i < AT_ONCE; i++) {
        const uint32_t at = first + i * WIDE_THREADS;
        if (at < row.length) {
            row.buffer(0)[row.ranker.prefers_larger_index() ? row.length - 1 - at : at] =
                row.ranker.pair(bits[i], row.start + at);
        }
    }
}

// Groups of single elements, since a run of winners would count many times over in a cache line.
DEVICE guess guess_for(const WideRow &row)
{
    if (row.length <= row.wide.candidates) {
        return {0, 0};
    }
    const guess sound = guess_place(float(row.k) / float(row.length), DRAWS, row.wide.groups);
    const guess place = guess_as_told(sound, row.owner.plan.guessing);
    return place.within < DRAWS ? place : guess{0, 0};
}

__global__ __launch_bounds__(WIDE_THREADS, 2) void sample(const __grid_constant__ wave wave)
{
    const WideRow row = await_row(wave);
    for (uint32_t word = blockIdx.x * WIDE_THREADS + threadIdx.x; word < sizeof(WideState) / 4;
         word += gridDim.x * WIDE_THREADS) {
        reinterpret_cast<uint32_t *>(&row.state)[word] = 0;
    }
    const guess place = guess_for(row);
    if (!place.within) {
        return;
    }
    auto index_of = [&](uint32_t draw) {
        uint32_t within = scramble(blockIdx.x * DRAWS + draw) / DRAWS;
        return row.start + __umulhi(draw * DRAW_STEP + within, row.length);
    };
    constexpr uint32_t EACH = DRAWS / WIDE_THREADS;
    Bits drawn[EACH];
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        drawn[i] = row.elements[index_of(i * WIDE_THREADS + threadIdx.x)];
    }

    // Two draws may meet, so a draw's number stands in for its index. Inverted, the best pairs come first.
    const uint32_t flip = row.ranker.prefers_larger_index() ? 0 : DRAWS - 1;
    Pair inverted[EACH];
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        const uint32_t draw = i * WIDE_THREADS + threadIdx.x;
        const Word key = row.allows(index_of(draw)) ? key_of(row.ranker.pair(drawn[i], 0)) : 0;
        inverted[i] = make_pair(Bits(~key), ~((draw ^ flip) * DRAW_STEP));
    }

    // A radix selection, until one draw is left.
    __shared__ uint4 memory[DIGITS_VECTORS];
    const Digits<Block> digits(memory);
    Block::sync();
    Pair prefix = 0;
    uint32_t shift = 32 + 8 * WIDTH;
    for (uint32_t wanted = place.within, left = DRAWS; left > 1;) {
        shift -= DIGIT_BITS;
#pragma unroll
        for (Pair pair : inverted) {
            digits.add_if_digit((pair ^ prefix) >> shift);
        }
        const Boundary boundary = digits.find(wanted);
        prefix |= Pair(boundary.bin) << shift;
        wanted -= boundary.before;
        left = boundary.through - boundary.before;
    }
#pragma unroll
    for (uint32_t i = 0; i < EACH; i++) {
        if ((inverted[i] ^ prefix) >> shift == 0) {
            row.part<Pair>(row.wide.guesses, row.wide.groups)[blockIdx.x] = make_pair(
                Bits(~key_of(inverted[i])), row.ranker.tie(index_of(i * WIDE_THREADS + threadIdx.x)));
        }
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

__global__ __launch_bounds__(WIDE_THREADS,
                             blocks_that_fit(WIDE_FILTER_BLOCKS,
                                             WIDE_THREADS)) void filter(const __grid_constant__ wave wave)
{
    __shared__ uint32_t sums[Block::WARPS];
    __shared__ uint32_t piece_start;
    // The indices that pass, counted from the piece's first. Gaps keep long runs out of each other's banks.
    __shared__ uint16_t indices[TILE_VECTORS * VECTOR_SIZE / 32 * 34];
    auto passed = [](uint32_t i) -> uint16_t & { return indices[i + i / 32 * 2]; };
    const WideRow row = await_row(wave);
    if (wave.second_round && !row.guess_failed()) {
        return;
    }
    const Pair bound =
        greater_of(row.ranker.floor(), wave.second_round ? row.state.search_bound : guessed_bound(row));
    Pair *const buffer = row.buffer(1);

    sift_pieces(row, bound, [&](uint32_t piece, uint32_t first, uint32_t mine, auto for_each) {
        uint32_t count;
        uint32_t place = Block::sum_before(mine, sums, count);
        if (threadIdx.x == 0) {
            piece_start = count ? atomicAdd(&row.state.passed[wave.second_round], count) : 0;
            places_of(row)[piece] = {piece_start, count, 0};
        }
        for_each([&](uint32_t index) { passed(place++) = uint16_t(index - first); });
        __syncthreads(); // the next writes to shared memory follow the barrier in the next sum_before()
        const uint32_t start = piece_start;
        if (start + count <= row.wide.candidates) {
#pragma unroll 4
            for (uint32_t i = threadIdx.x; i < count; i += WIDE_THREADS) {
                buffer[start + i] =
                    row.ranker.pair(__ldg(row.elements + first + passed(i)), first + passed(i));
            }
        }
    });

    if (threadIdx.x == 0 && blockIdx.x == 0 && !wave.second_round) {
        row.state.guessed = bound != row.ranker.floor();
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
    const WideRow row = await_row(wave);
    WideState &state = row.state;
    if (!row.guess_failed() || state.search_ended) {
        return;
    }
    const Pair prefix = state.search_bound;
    for (uint32_t bin = threadIdx.x; bin < 1U << wave.bits; bin += WIDE_THREADS) {
        histogram[bin] = 0;
    }
    __syncthreads();
    sift_pieces(row, greater_of(prefix, row.ranker.floor()),
                [&](uint32_t, uint32_t, uint32_t, auto for_each) {
                    for_each([&](uint32_t index) {
                        Pair digit = (row.pair_at(index) ^ prefix) >> wave.shift;
                        if (digit < Pair(1) << wave.bits) {
                            atomicAdd(&histogram[uint32_t(digit)], 1);
                        }
                    });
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

// One block for each row.
__global__ __launch_bounds__(WIDE_THREADS, 2) void line_up(const __grid_constant__ wave wave)
{
    constexpr uint32_t EACH = 9;
    __shared__ uint32_t sums[Block::WARPS];
    const WideRow row = await_row(wave);
    Place *places = places_of(row);
    const uint32_t pieces = pieces_of(row);
    uint32_t start = 0;
    for (uint32_t first = 0; first < pieces; first += EACH * WIDE_THREADS) {
        const uint32_t mine = first + Block::warp() * EACH * WARP + lane_id(); // and every 32nd after it
        uint32_t counts[EACH];
        uint32_t sum = 0;
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            counts[i] = mine + i * WARP < pieces ? places[mine + i * WARP].count : 0;
            sum += counts[i];
        }
        uint32_t total;
        uint32_t target = start + __shfl_sync(ALL_LANES, Block::sum_before(sum, sums, total), 0);
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            uint32_t in_warp;
            const uint32_t before = Team<WARP>::sum_before<uint32_t>(counts[i], nullptr, in_warp);
            if (mine + i * WARP < pieces) {
                places[mine + i * WARP].target = target + before;
            }
            target += in_warp;
        }
        start += total;
        __syncthreads(); // `sums` is free again
    }
}

struct KeyRange {
    Word most = 0, least = Bits(~0ULL);
};

// Copies a piece with `threads` threads, of which this is number `thread`, and widens the thread's range.
DEVICE void move_piece(const WideRow &row, uint32_t candidates, Place place, uint32_t thread,
                       uint32_t threads, KeyRange &range)
{
    constexpr uint32_t AT_ONCE = 4;
    const Pair *source = row.buffer(1) + place.at;
    Pair *target = row.buffer(0);
    for (uint32_t first = thread; first < place.count; first += AT_ONCE * threads) {
        Pair pairs[AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            pairs[i] = source[min(first + i * threads, place.count - 1)];
        }
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; i++) {
            const uint32_t at = place.target + first + i * threads;
            if (first + i * threads < place.count) {
                target[row.ranker.prefers_larger_index() ? candidates - 1 - at : at] = pairs[i];
                range = {greater_of(range.most, key_of(pairs[i])), lesser_of(range.least, key_of(pairs[i]))};
            }
        }
    }
}

// A warp moves a small piece, and the whole block a large one. On the way they find the keys' range.
__global__ __launch_bounds__(WIDE_THREADS, 2) void gather(const __grid_constant__ wave wave)
{
    const WideRow row = await_row(wave);
    const uint32_t candidates = row.candidates();
    const uint32_t pieces = candidates ? pieces_of(row) : 0;
    const Place *places = places_of(row);
    KeyRange range;
    for (uint32_t first = blockIdx.x; first < pieces; first += Block::WARPS * gridDim.x) {
        auto piece_of = [&](uint32_t warp) { return first + warp * gridDim.x; };
        const bool exists = lane_id() < Block::WARPS && piece_of(lane_id()) < pieces;
        const uint32_t large =
            __ballot_sync(ALL_LANES, exists && places[piece_of(lane_id())].count > WIDE_THREADS);
        if (piece_of(Block::warp()) < pieces && !(large >> Block::warp() & 1)) {
            move_piece(row, candidates, places[piece_of(Block::warp())], lane_id(), WARP, range);
        }
        for (uint32_t rest = large; rest; rest &= rest - 1) {
            move_piece(row, candidates, places[piece_of(__ffs(rest) - 1)], threadIdx.x, WIDE_THREADS, range);
        }
    }
    __shared__ Word slots[2][Block::WARPS];
    const Word most = warp_max(Block::exchange(warp_max(range.most), Word(0), slots[0]));
    const Word least = warp_min(Block::exchange(warp_min(range.least), ~Word(0), slots[1]));
    if (threadIdx.x == 0) {
        atomicMax(&row.state.most_key, most);
        atomicMax(&row.state.least_key_inverted, Bits(~least));
    }
}

} // namespace

KERNEL_DEFINE_LISTER(wide_filter, ELEMENT_BYTES)
{
    kernels[KERNEL_ENLIST] = reinterpret_cast<const void *>(enlist);
    kernels[KERNEL_SAMPLE] = reinterpret_cast<const void *>(sample);
    kernels[KERNEL_FILTER] = reinterpret_cast<const void *>(filter);
    kernels[KERNEL_SEARCH] = reinterpret_cast<const void *>(search);
    kernels[KERNEL_LINE_UP] = reinterpret_cast<const void *>(line_up);
    kernels[KERNEL_GATHER] = reinterpret_cast<const void *>(gather);
}
