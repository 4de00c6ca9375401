// Listing the rows whose ceilings reach a query's level. No other ceiling is ever written.
#include "kernels/search/cuda/pass.cuh"

namespace
{

constexpr uint32_t QUAD = 4, QUADS = SEARCH_GROUP / QUAD; // the rows of a hit, and the hits of a column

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
        : first(start(task, blockIdx.y) + threadIdx.x / WARP), end(start(task, blockIdx.y + 1)),
          cursor(task, first * SEARCH_TILE)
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

    // For the rows of the lane's products, from the lowest bit.
    DEVICE uint32_t of(uint32_t word, uint32_t query) const
    {
        return __shfl_sync(ALL_LANES, words[word], query) >> threadIdx.x % GROUPS * SEARCH_GROUP;
    }
};

// A bit for each quad of each column in which a row reaches the level. It has no branch.
template <bool is_mixed, uint32_t width, uint32_t warps>
DEVICE uint32_t find_hits(Shared<width, warps> &shared, const Products<width> &products,
                          const Marks<width> &marks)
{
    search_terms terms[SEARCH_GROUP];
#pragma unroll
    for (uint32_t row = 0; row < SEARCH_GROUP; row++) {
        terms[row] = shared.terms(row);
    }
    uint32_t hits = 0;
#pragma unroll
    for (uint32_t column = 0; column < products.COLUMNS; column++) {
        const Test test = shared.tests[products.query(column)];
        const uint32_t allowed =
            is_mixed ? marks.of(column / 2 * SEARCH_BAND / WARP, products.query(column)) : ~0U;
#pragma unroll
        for (uint32_t quad = 0; quad < QUADS; quad++) {
            bool reaches = false;
#pragma unroll
            for (uint32_t row = quad * QUAD; row < (quad + 1) * QUAD; row++) {
                reaches |=
                    (search_ceiling(test.weights, terms[row], products.of[column][row]) >= test.level) &
                    (allowed >> row & 1);
            }
            hits |= uint32_t(reaches) << (column * QUADS + quad);
        }
    }
    return hits;
}

// Registers have no addresses, so the product of one of those quads is picked out by halving all of them.
template <uint32_t count, uint32_t width>
DEVICE int32_t pick(const Products<width> &products, uint32_t bit, uint32_t row, uint32_t first = 0)
{
    if constexpr (count == 1) {
        return products.of[first / QUADS][first % QUADS * QUAD + row];
    } else {
        const int32_t low = pick<count / 2>(products, bit, row, first),
                      high = pick<count / 2>(products, bit, row, first + count / 2);
        return bit & count / 2 ? high : low;
    }
}

template <uint32_t width, uint32_t warps>
DEVICE Hit make_hit(Shared<width, warps> &shared, const Products<width> &products, const Marks<width> &marks,
                    uint32_t number, uint32_t bit)
{
    const uint32_t query = products.query(bit / QUADS), first = bit % QUADS * QUAD;
    Hit hit = {{}, number + first, uint16_t(query), 0};
#pragma unroll
    for (uint32_t word = 0; word < marks.WORDS; word++) {
        const uint32_t allowed = marks.of(word, query) >> first;
        hit.allowed = query / WARP == word ? uint16_t(allowed) : hit.allowed;
    }
#pragma unroll
    for (uint32_t row = 0; row < QUAD; row++) {
        const int32_t product = pick<Products<width>::COLUMNS * QUADS>(products, bit, row);
        hit.ceilings[row] = search_ceiling(shared.tests[query].weights, shared.terms(first + row), product);
    }
    return hit;
}

// Lists the survivors among up to a hit for each lane. Hits are queued so as to wait for places less often.
DEVICE void list_survivors(const search_task &task, const Test *tests, const Hit *hits, uint32_t count)
{
    __syncwarp();
    if (threadIdx.x % WARP < count) {
        const Hit hit = hits[threadIdx.x % WARP];
        const uint32_t query = blockIdx.x * task.width + hit.query;
        uint32_t passed = 0;
#pragma unroll
        for (uint32_t row = 0; row < QUAD; row++) {
            passed |= hit.ceilings[row] >= tests[hit.query].level ? hit.allowed & 1U << row : 0;
        }
        uint32_t place = atomicAdd(&task.states[query].survivors, __popc(passed));
#pragma unroll
        for (uint32_t row = 0; row < QUAD; row++) {
            if (passed >> row & 1 && place < task.survivor_room) {
                task.survivors[query * task.survivor_room + place++] = {hit.number + row, hit.ceilings[row]};
            }
        }
    }
    __syncwarp();
}

template <uint32_t width, uint32_t warps>
__global__ __launch_bounds__(warps *WARP, 1) void scan(const __grid_constant__ search_task task)
{
    // Only the levels come from the kernel just before.
    auto &shared = Shared<width, warps>::get();
    const uint4 *const queries = shared.open_codes(task);
    Route<warps> route(task);
    const auto move = [&](Place &place) { route.move(task, place); };
    Place first;
    move(first);
    await_previous_kernel();
    const bool is_mixed = shared.fill(task, [](const search_state &state) {
        return Test{state.gauge.weights, state.level};
    });
    if (__all_sync(ALL_LANES, first.number == NO_ROW)) {
        return;
    }

    const uint32_t lane = threadIdx.x % WARP;
    Marks<width> marks, next_marks = {};
    const auto turn = [&](const Place &next) {
        marks = next_marks;
#pragma unroll
        for (uint32_t word = 0; word < marks.WORDS; word++) {
            next_marks.words[word] = is_mixed && next.number != NO_ROW
                                         ? shared.marks(task, (word * WARP + lane) % width, next.number)
                                         : ~0U;
        }
    };
    Hit *const queue = shared.own().hits;
    uint32_t queued = 0;
    pass_over(task, shared, queries, first, move, turn,
              [&](const Products<width> &products, uint32_t number) {
                  uint32_t hits = __any_sync(ALL_LANES, is_mixed) ? find_hits<true>(shared, products, marks)
                                                                  : find_hits<false>(shared, products, marks);
                  for (uint32_t lanes; (lanes = __ballot_sync(ALL_LANES, hits)); hits &= hits - 1) {
                      const Hit hit = make_hit(shared, products, marks, number, hits ? __ffs(hits) - 1 : 0);
                      if (hits) {
                          queue[queued + __popc(lanes & ((1U << lane) - 1))] = hit;
                      }
                      queued += __popc(lanes);
                      if (queued >= WARP) {
                          queued -= WARP;
                          list_survivors(task, shared.tests, queue + queued, WARP);
                      }
                  }
              });
    list_survivors(task, shared.tests, queue, queued);
}

} // namespace

void search_list_scan(const void **kernels)
{
    kernels += SEARCH_SCAN;
#define LIST(width, warps) *kernels++ = reinterpret_cast<const void *>(scan<width, warps>);
    SEARCH_SHAPES(LIST)
}
