// Guessing a bar for each query, from the best estimates among a sample of the rows.
#include "kernels/search/cuda/pass.cuh"

namespace
{

constexpr uint32_t SLOT_STEP = 37 * GROUPS; // an odd number of tiles, so that a warp visits all the maxima

// Offers each query's best estimate in the lane's group, which starts at row `number`, to one of its maxima.
template <uint32_t width, uint32_t warps>
DEVICE void offer_best(const search_task &task, Shared<width, warps> &shared, const Products<width> &products,
                       bool is_mixed, uint32_t number, uint32_t slot)
{
    search_terms terms[SEARCH_GROUP];
#pragma unroll
    for (uint32_t row = 0; row < SEARCH_GROUP; row++) {
        terms[row] = shared.terms(row);
    }
#pragma unroll
    for (uint32_t column = 0; column < products.COLUMNS; column++) {
        const uint32_t query = products.query(column);
        const uint32_t marks = is_mixed ? shared.marks(task, query, number) >> number % SEARCH_TILE : ~0U;
        const Test test = shared.tests[query];
        float best = -INFINITY;
        uint32_t best_row = 0;
#pragma unroll
        for (uint32_t row = 0; row < SEARCH_GROUP; row++) {
            const float estimate = search_ceiling(test.weights, terms[row], products.of[column][row]);
            const bool is_best = (marks >> row & 1) & (estimate > best);
            best = is_best ? estimate : best;
            best_row = is_best ? row : best_row;
        }
        if (best > -INFINITY) {
            atomicMax(&task.maxima[(blockIdx.x * width + query) * task.maxima_room + slot],
                      1ULL * key_of(best) << 32 | (number + best_row));
        }
    }
}

// Each group comes from a random place in its own stretch of all rows. It counts as one row, so that rows
// which were stored together because they are alike cannot make the guess rash.
template <uint32_t width, uint32_t warps>
__global__ __launch_bounds__(warps *WARP, 1) void sample(const __grid_constant__ search_task task)
{
    // The rows can be asked for while the kernel before still runs.
    const uint32_t lane = threadIdx.x % WARP;
    const double stretch = double(tiles_of(task)) / task.sample_tiles;
    uint32_t tile = threadIdx.x / WARP * gridDim.y + blockIdx.y;
    uint32_t slot = tile * GROUPS + lane % GROUPS;
    const uint64_t *end = nullptr;
    const auto move = [&](Place &place) {
        place.number = NO_ROW;
        if (tile < task.sample_tiles) {
            const uint32_t group = tile * GROUPS + lane / SEARCH_GROUP;
            const uint32_t from = uint32_t(group * stretch), to = uint32_t((group + 1) * stretch);
            const uint32_t chosen =
                min(from + __umulhi(group * group * 0x9e3779b1U, to - from), tiles_of(task) * GROUPS - 1);
            const uint32_t number = chosen * SEARCH_GROUP + lane % SEARCH_GROUP;
            const Cursor cursor(task, number);
            place.point(task, cursor, number);
            end = cursor.segment(task).ends + (number - cursor.first);
            tile += gridDim.y * warps;
        }
    };
    Place first;
    move(first);
    Stream stream;
    if (first.number != NO_ROW) {
        stream.open(task, first.codes, UINT32_MAX);
    }
    begin_kernel(task);
    auto &shared = Shared<width, warps>::get();
    const uint4 *const queries = shared.open_codes(task);
    const bool is_mixed = shared.fill(task, [&](const search_state &state) {
        // An estimate's error is a sum of many terms of either sign. Take off about five of its deviations.
        const float caution = -fminf(1, 4 * rsqrtf(float(task.job.space.dimension)));
        const search_weights weights = state.gauge.weights;
        return Test{{weights.error * caution, weights.norm * caution, weights.offset}, 0};
    });
    if (first.number == NO_ROW) {
        return;
    }
    const auto turn = [&](Place &next) {
        slot = (slot + SLOT_STEP) & (task.maxima_room - 1);
        if (next.number != NO_ROW) {
            const uint32_t wanted = task.wanted ? task.wanted[next.number / SEARCH_TILE] : ~0U;
            next.is_present &= (*end > task.job.version) & (wanted >> next.number % SEARCH_TILE);
        }
    };
    pass_over(task, shared, queries, stream, first, move, turn,
              [&](const Products<width> &products, uint32_t number) {
                  offer_best(task, shared, products, is_mixed, number, slot);
              });
}

// A block for each query. The sample knew of everything but its exclusions.
__global__ __launch_bounds__(SEARCH_THREADS) void guess(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const search_query query = task.job.queries[blockIdx.x];
    unsigned long long *const maxima = task.maxima + blockIdx.x * task.maxima_room;
    const uint32_t metric = task.job.space.metric;
    search_state &state = task.states[blockIdx.x];
    const search_gauge gauge = state.gauge;
    for (uint32_t i = threadIdx.x; query.excluded.count && i < task.maxima_room; i += SEARCH_THREADS) {
        if (maxima[i] && !find_row(task, query, uint32_t(maxima[i])).vector) {
            maxima[i] = 0;
        }
    }
    const uint32_t rank = search_rank_in_sample(query.k, task.sample_share);
    const auto estimate = [&](uint32_t i) { return uint32_t(maxima[i] >> 32); };
    const uint32_t key = find_cut(task.maxima_room, rank, rank / 32, estimate).key;
    if (threadIdx.x == 0) {
        const float guessed = key ? search_score_near(metric, &gauge, number_of(key)) : query.threshold;
        state.bar =
            search_merit(metric, guessed) > search_merit(metric, query.threshold) ? guessed : query.threshold;
        state.level = search_floor(metric, &gauge, state.bar);
    }
}

} // namespace

void search_list_sample(const void **kernels)
{
    kernels[SEARCH_GUESS] = reinterpret_cast<const void *>(guess);
    kernels += SEARCH_SAMPLE;
#define LIST(width, warps) *kernels++ = reinterpret_cast<const void *>(sample<width, warps>);
    SEARCH_SHAPES(LIST)
}
