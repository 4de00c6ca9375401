// What comes before any row is scored: copying the job in, coding its queries, and applying its filters.
#include "kernels/search/cuda/exact.cuh"
#include "kernels/search/cuda/queries.cuh"

namespace
{

DEVICE void number_granules(const search_task &task)
{
    __shared__ uint32_t sums[SEARCH_THREADS / WARP];
    const search_segment *const segments = static_cast<const search_segment *>(task.copies[0].from);
    const uint32_t count = uint32_t(task.job.segment_count);
    for (uint32_t first = 0, total = 0; first <= count; first += SEARCH_THREADS) {
        const uint32_t i = first + threadIdx.x;
        const uint32_t own = i < count ? (uint32_t(segments[i].rows) - 1) / SEARCH_GRANULE + 1 : 0;
        const uint32_t before = warp_scan(own) - own;
        __syncthreads(); // all have read the last sums
        if (threadIdx.x % WARP == WARP - 1) {
            sums[threadIdx.x / WARP] = before + own;
        }
        __syncthreads();
        for (uint32_t warp = 0; warp < SEARCH_THREADS / WARP; total += sums[warp++]) {
            if (warp == threadIdx.x / WARP && i <= count) {
                task.starts[i] = total + before;
            }
        }
    }
}

// Reads the job's small arrays all together, since they may lie across the bus. One block numbers the
// granules.
__global__ __launch_bounds__(SEARCH_THREADS) void gather(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const uint32_t copiers = gridDim.x - 1;
    if (blockIdx.x == copiers) {
        number_granules(task);
        return;
    }
    for (uint32_t word = blockIdx.x * SEARCH_THREADS + threadIdx.x;; word += copiers * SEARCH_THREADS) {
        uint32_t which = 0, at = word;
        for (; which < SEARCH_COPIES && at >= task.copies[which].words; which++) {
            at -= task.copies[which].words;
        }
        if (which == SEARCH_COPIES) {
            return;
        }
        static_cast<uint32_t *>(task.copies[which].to)[at] =
            static_cast<const uint32_t *>(task.copies[which].from)[at];
    }
}

// For a whole block. Puts a harmless vector in the place of one that search_import() would refuse.
DEVICE bool replace_if_unfit(const search_space &space, float *vector)
{
    bool is_finite = true, has_direction = space.metric != GPUTOPK_COSINE;
    for (uint32_t j = threadIdx.x; j < space.dimension; j += SEARCH_THREADS) {
        is_finite &= isfinite(vector[j]);
        has_direction |= vector[j] != 0;
    }
    if (__syncthreads_and(is_finite) && __syncthreads_or(has_direction)) {
        return false;
    }
    for (uint32_t j = threadIdx.x; j < space.dimension; j += SEARCH_THREADS) {
        vector[j] = j == 0;
    }
    __syncthreads();
    return true;
}

// A block for each query.
__global__ __launch_bounds__(SEARCH_THREADS) void prepare(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const search_job &job = task.job;
    const uint32_t dimension = job.space.dimension;
    float *const vector = const_cast<float *>(job.vectors) + blockIdx.x * dimension; // the copy in scratch
    const bool is_unfit = replace_if_unfit(job.space, vector);
    search_state &state = task.states[blockIdx.x];
    if (!job.is_exhaustive) {
        __shared__ uint32_t words[SEARCH_MAX_DIMENSION / 4];
        const search_gauge gauge =
            search_code_query(&job.space, job.centre, vector, reinterpret_cast<int8_t *>(words));
        __syncthreads();
        for (uint32_t word = threadIdx.x; word < search_wide_chunks(dimension) * CHUNK_WORDS;
             word += SEARCH_THREADS) {
            const bool exists = word < search_chunks(dimension) * CHUNK_WORDS;
            if (exists) {
                task.codes[place_of_word(task, blockIdx.x, word)] = words[word];
            }
            if (task.wide_width) {
                task.wide_codes[wide_place_of_word(task, blockIdx.x, word)] = exists ? words[word] : 0;
            }
        }
        if (threadIdx.x == 0) {
            state.gauge = gauge;
        }
    }
    for (uint32_t i = threadIdx.x; i < task.maxima_room; i += SEARCH_THREADS) {
        task.maxima[blockIdx.x * task.maxima_room + i] = 0;
    }
    if (threadIdx.x < WARP) {
        const bool needs_square = job.space.metric == GPUTOPK_COSINE;
        const double square =
            needs_square ? sum_row<GPUTOPK_DOT, GPUTOPK_FLOAT32>(vector, vector, dimension).terms : 0;
        if (threadIdx.x == 0) {
            state.square = square;
            state.survivors = state.entries[0] = state.entries[1] = state.kept[0] = 0;
            state.scored = 0;
            state.is_unfit = is_unfit;
        }
    }
}

// Of a lane's rows in some tiles, from `row` on, clears the bits of those that the filter stops.
DEVICE uint32_t apply_filter(const search_job &job, search_filter filter, const search_segment &segment,
                             uint32_t row, uint32_t bits)
{
    for (int32_t next = filter.first; next < filter.first + filter.count; next++) {
        const search_rule rule = job.rules[next];
        const int64_t *const column = segment.columns + rule.column * segment.capacity + row;
        int64_t values[SEARCH_MARKED_TILES];
#pragma unroll
        for (uint32_t i = 0; i < SEARCH_MARKED_TILES; i++) {
            values[i] = bits >> i & 1 ? __ldg(column + i * SEARCH_TILE) : 0;
        }
#pragma unroll
        for (uint32_t i = 0; i < SEARCH_MARKED_TILES; i++) {
            bits &= ~(uint32_t(values[i] < rule.min || values[i] > rule.max) << i);
        }
        if (rule.among.count) {
#pragma unroll
            for (uint32_t i = 0; i < SEARCH_MARKED_TILES; i++) {
                bits &=
                    ~(uint32_t(bits >> i & 1 && !search_list_has(job.numbers, rule.among, values[i])) << i);
            }
        }
    }
    return bits;
}

// Each warp takes a run of tiles, a few at a time. Lane i has row i of each, and writes the marks of the
// i-th.
__global__ __launch_bounds__(SEARCH_THREADS, 4) void mark(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const search_job &job = task.job;
    static_assert(int(SEARCH_MAX_QUERIES) <= int(SEARCH_THREADS));
    const bool all_are_wanted =
        __syncthreads_or(threadIdx.x < job.query_count && job.queries[threadIdx.x].filter < 0);
    const uint32_t lane = threadIdx.x % WARP, warp = (blockIdx.x * SEARCH_THREADS + threadIdx.x) / WARP;
    const uint32_t each = (tiles_of(task) - 1) / (gridDim.x * (SEARCH_THREADS / WARP)) + 1;
    const uint32_t end = min((warp + 1) * each, tiles_of(task));
    Cursor cursor(task, warp * each * SEARCH_TILE);
    for (uint32_t tile = warp * each, count; tile < end; tile += count) {
        cursor.advance(task, tile * SEARCH_TILE);
        count = min(min(end, cursor.end / SEARCH_TILE) - tile, uint32_t(SEARCH_MARKED_TILES));
        const search_segment segment = cursor.segment(task);
        const uint32_t row = tile * SEARCH_TILE + lane - cursor.first;
        uint32_t present = 0;
        for (uint32_t i = 0; i < count; i++) {
            present |= uint32_t(row + i * SEARCH_TILE < segment.rows) << i;
        }
        uint32_t wanted = all_are_wanted ? ~0U : 0;
        for (uint32_t filter = 0; filter < job.filter_count; filter++) {
            const uint32_t bits = apply_filter(job, job.filters[filter], segment, row, present);
            uint32_t marks = 0;
#pragma unroll
            for (uint32_t i = 0; i < SEARCH_MARKED_TILES; i++) {
                const uint32_t next = __ballot_sync(ALL_LANES, bits >> i & 1);
                marks = lane == i ? next : marks;
            }
            wanted |= marks;
            if (lane < count) {
                task.marks[size_t(tile + lane) * job.filter_count + filter] = marks;
            }
        }
        if (lane < count) {
            task.wanted[tile + lane] = wanted;
        }
    }
}

} // namespace

void search_list_prepare(const void **kernels)
{
    kernels[SEARCH_GATHER] = reinterpret_cast<const void *>(gather);
    kernels[SEARCH_PREPARE] = reinterpret_cast<const void *>(prepare);
    kernels[SEARCH_MARK] = reinterpret_cast<const void *>(mark);
}
