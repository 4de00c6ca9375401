// The wide regime's second half: a stable, descending radix sort of each row's candidates, from the lowest
// digit up, and the result. See wide.cuh. Each block takes a chunk of consecutive tiles.
#include "kernels/topk/cuda/emit.cuh"
#include "kernels/topk/cuda/wide.cuh"

namespace
{

constexpr uint32_t DIGITS = WIDE_SORT_DIGITS;
constexpr uint32_t TILE_PAIRS = WIDE_SORT_TILE_BYTES / sizeof(Pair);
constexpr uint32_t EACH = TILE_PAIRS / WIDE_THREADS;

// The part of a row's candidates that one block takes.
struct Span {
    uint32_t from, to;
};

// The host enqueues a pass for every byte of the key. But keys are sorted by how far they lie above the
// least, which often takes fewer bytes; as many passes as that saves, the first ones, do nothing.
class Pass
{
public:
    bool is_idle;
    uint32_t source; // the buffer that holds the candidates
    Pair least;      // it has the last digit

    DEVICE Pass(const wave &wave, const WideRow &row)
    {
        const Word least_key = Bits(~row.state.least_key_inverted);
        const uint32_t saved =
            WIDTH - (bit_length(uint64_t(Bits(row.state.most_key - least_key) | 1)) + 7) / 8;
        const bool by_key = !wave.winners_only;
        is_idle = by_key && wave.shift < 32 + 8 * saved;
        source = wave.source ^ saved % 2;
        least = by_key ? make_pair(least_key, 0) : 0;
        shift = wave.shift - (by_key ? 8 * saved : 0);
    }

    DEVICE uint32_t digit_of(Pair pair) const { return ~uint32_t((pair - least) >> shift) % DIGITS; }

private:
    uint32_t shift;
};

DEVICE Span chunk_to_sort(const wave &wave, const WideRow &row)
{
    const uint32_t size = wave.winners_only ? min(row.candidates(), row.k) : row.candidates();
    const uint64_t tiles = (size + TILE_PAIRS - 1) / TILE_PAIRS;
    auto start = [&](uint32_t chunk) { return min(uint32_t(tiles * chunk / gridDim.x) * TILE_PAIRS, size); };
    return {start(blockIdx.x), start(blockIdx.x + 1)};
}

// A digit's count in each chunk, until the scan turns them into the counts before each chunk.
DEVICE uint32_t *chunk_counts(const WideRow &row, uint32_t digit)
{
    return row.part<uint32_t>(row.wide.digit_counts, DIGITS * row.wide.sort_chunks) +
           digit * row.wide.sort_chunks;
}

__global__ __launch_bounds__(WIDE_THREADS, 2) void count_digits(const __grid_constant__ wave wave)
{
    __shared__ uint32_t counts[DIGITS];
    const WideRow row = await_row(wave);
    const Pass pass(wave, row);
    if (pass.is_idle) {
        return;
    }
    const Span span = chunk_to_sort(wave, row);
    const Pair *source = row.buffer(pass.source);
    if (threadIdx.x < DIGITS) {
        counts[threadIdx.x] = 0;
    }
    __syncthreads();
    for (uint32_t first = span.from + threadIdx.x; first < span.to; first += TILE_PAIRS) {
        Pair pairs[EACH];
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            pairs[i] = source[min(first + i * WIDE_THREADS, span.to - 1)];
        }
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            if (first + i * WIDE_THREADS < span.to) {
                atomicAdd(&counts[pass.digit_of(pairs[i])], 1);
            }
        }
    }
    __syncthreads();
    if (threadIdx.x < DIGITS) {
        chunk_counts(row, threadIdx.x)[blockIdx.x] = counts[threadIdx.x];
    }
}

// A warp for each digit.
__global__ __launch_bounds__(WIDE_THREADS, 2) void scan_digits(const __grid_constant__ wave wave)
{
    constexpr uint32_t MOST = WIDE_MAX_CHUNKS / WARP;
    const WideRow row = await_row(wave);
    if (Pass(wave, row).is_idle) {
        return;
    }
    const uint32_t chunks = row.wide.sort_chunks;
    const uint32_t digit = blockIdx.x * Block::WARPS + Block::warp();
    uint32_t *counts = chunk_counts(row, digit);
    const uint32_t each = (chunks + WARP - 1) / WARP;
    auto is_mine = [&](uint32_t i) { return i < each && lane_id() * each + i < chunks; };
    uint32_t mine[MOST];
    uint32_t sum = 0;
#pragma unroll
    for (uint32_t i = 0; i < MOST; i++) {
        mine[i] = is_mine(i) ? counts[lane_id() * each + i] : 0;
        sum += mine[i];
    }
    uint32_t total;
    uint32_t before = Team<WARP>::sum_before<uint32_t>(sum, nullptr, total);
#pragma unroll
    for (uint32_t i = 0; i < MOST; i++) {
        if (is_mine(i)) {
            counts[lane_id() * each + i] = before;
        }
        before += mine[i];
    }
    if (lane_id() == 0) {
        row.part<uint32_t>(row.wide.digit_totals, DIGITS)[digit] = total;
    }
}

// How many pairs with this digit the warp has seen before this lane's. `seen` is the warp's own.
DEVICE uint32_t rank_in_warp(uint32_t digit, uint16_t *seen)
{
    uint32_t alike = ALL_LANES;
#pragma unroll
    for (uint32_t bit = 1; bit < DIGITS; bit *= 2) {
        uint32_t set = __ballot_sync(ALL_LANES, digit & bit);
        alike &= digit & bit ? set : ~set;
    }
    const uint32_t rank = seen[digit] + __popc(alike & lanes_before());
    __syncwarp();
    if (alike >> lane_id() == 1) { // the last of them
        seen[digit] = uint16_t(rank + 1);
    }
    __syncwarp();
    return rank;
}

// Orders each tile by digit in shared memory, so that the writes to the other buffer come in runs. If it
// `emits`, the pairs go to the result instead.
template <bool emits>
__global__ __launch_bounds__(WIDE_THREADS, 2) void scatter(const __grid_constant__ wave wave)
{
    __shared__ Pair ordered[TILE_PAIRS];
    __shared__ alignas(16) uint16_t seen[Block::WARPS][DIGITS];
    __shared__ uint32_t moves[DIGITS]; // from a place in `ordered` to one in the target
    __shared__ uint32_t sums[Block::WARPS];
    const WideRow row = await_row(wave);
    const Pass pass(wave, row);
    if (pass.is_idle) {
        return;
    }
    const Span span = chunk_to_sort(wave, row);
    const uint32_t found = min(row.candidates(), row.k);
    if (emits) {
        emit_rest(row, found, blockIdx.x * WIDE_THREADS + threadIdx.x, gridDim.x * WIDE_THREADS);
    }
    if (span.from == span.to) {
        return;
    }
    const Pair *source = row.buffer(pass.source);
    Pair *target = row.buffer(!pass.source);

    // Thread d looks after digit d, and knows where its next pair goes.
    const bool has_digit = threadIdx.x < DIGITS;
    uint32_t unused;
    uint32_t next = has_digit ? chunk_counts(row, threadIdx.x)[blockIdx.x] : 0;
    next += Block::sum_before(has_digit ? row.part<uint32_t>(row.wide.digit_totals, DIGITS)[threadIdx.x] : 0,
                              sums, unused);

    // A warp takes consecutive pairs. A short tile is filled up with the least pair, which stays at its end.
    Pair pairs[EACH];
    auto load = [&](uint32_t first) {
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            uint32_t at = first + (Block::warp() * EACH + i) * WARP + lane_id();
            pairs[i] = at < span.to ? source[at] : pass.least;
        }
    };
    load(span.from);
    for (uint32_t first = span.from; first < span.to; first += TILE_PAIRS) {
        static_assert(sizeof seen[0] == WARP * sizeof(uint4));
        reinterpret_cast<uint4 *>(seen[Block::warp()])[lane_id()] = uint4{};
        __syncwarp();
        uint32_t ranks[EACH];
#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            ranks[i] = rank_in_warp(pass.digit_of(pairs[i]), seen[Block::warp()]);
        }
        __syncthreads();

        uint32_t count = 0;
        for (uint32_t warp = 0; has_digit && warp < Block::WARPS; warp++) {
            count += seen[warp][threadIdx.x];
        }
        uint32_t start = Block::sum_before(count, sums, unused);
        if (has_digit) {
            moves[threadIdx.x] = next - start;
            next += count;
#pragma unroll
            for (uint32_t warp = 0; warp < Block::WARPS; warp++) {
                uint32_t in_warp = seen[warp][threadIdx.x];
                seen[warp][threadIdx.x] = uint16_t(start);
                start += in_warp;
            }
        }
        __syncthreads(); // `seen` now holds where each warp's pairs of each digit start

#pragma unroll
        for (uint32_t i = 0; i < EACH; i++) {
            ordered[seen[Block::warp()][pass.digit_of(pairs[i])] + ranks[i]] = pairs[i];
        }
        load(first + TILE_PAIRS);
        __syncthreads();
#pragma unroll(emits ? 1 : EACH)
        for (uint32_t i = 0; i < EACH; i++) {
            uint32_t at = i * WIDE_THREADS + threadIdx.x;
            const uint32_t place = at + moves[pass.digit_of(ordered[at])];
            if (first + at < span.to && !emits) {
                target[place] = ordered[at];
            } else if (first + at < span.to && place < found) {
                emit_winner(row, place, ordered[at]);
            }
        }
    }
}

// How many of the first `size` sorted pairs have a key above `key`, or with `or_equal` at least that.
DEVICE uint32_t count_above(const Pair *sorted, uint32_t size, Word key, bool or_equal)
{
    uint32_t low = 0;
    while (low < size) {
        uint32_t middle = low + (size - low) / 2;
        Word other = key_of(sorted[middle]);
        if (other > key || (or_equal && other == key)) {
            low = middle + 1;
        } else {
            size = middle;
        }
    }
    return low;
}

// Equal keys, or under by_index all winners, lie in the order that the tie-break prefers. Where that is by
// falling index and the ordering asks for rising, each such run is read backwards.
__global__ __launch_bounds__(WIDE_THREADS, 2) void emit(const __grid_constant__ wave wave)
{
    const WideRow row = await_row(wave);
    const Pair *sorted = row.buffer(Pass(wave, row).source);
    const uint32_t found = min(row.candidates(), row.k);
    const uint32_t ordering = row.owner.job.ordering;
    const bool backwards = row.ranker.prefers_larger_index();
    auto winner = [&](uint32_t place) {
        if (backwards && ordering == GPUTOPK_BY_INDEX) {
            return sorted[found - 1 - place];
        }
        if (backwards && ordering == GPUTOPK_STABLE_SORTED) {
            Word key = key_of(sorted[place]);
            bool starts_run = place == 0 || key_of(sorted[place - 1]) != key;
            bool ends_run = place + 1 == found || key_of(sorted[place + 1]) != key;
            uint32_t from = starts_run ? place : count_above(sorted, place, key, false);
            uint32_t to = ends_run ? place + 1 : count_above(sorted, found, key, true);
            return sorted[from + (to - 1 - place)];
        }
        return sorted[place];
    };
    const uint32_t thread = blockIdx.x * WIDE_THREADS + threadIdx.x;
    for (uint32_t place = thread; place < found; place += gridDim.x * WIDE_THREADS) {
        emit_winner(row, place, winner(place));
    }
    emit_rest(row, found, thread, gridDim.x * WIDE_THREADS);
}

} // namespace

KERNEL_DEFINE_LISTER(wide_sort, ELEMENT_BYTES)
{
    kernels[KERNEL_COUNT_DIGITS] = reinterpret_cast<const void *>(count_digits);
    kernels[KERNEL_SCAN_DIGITS] = reinterpret_cast<const void *>(scan_digits);
    kernels[KERNEL_SCATTER] = reinterpret_cast<const void *>(scatter<false>);
    kernels[KERNEL_SCATTER_AND_EMIT] = reinterpret_cast<const void *>(scatter<true>);
    kernels[KERNEL_EMIT] = reinterpret_cast<const void *>(emit);
}
