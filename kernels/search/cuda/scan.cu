// Listing the rows whose ceilings reach a query's level. No other ceiling is ever written.
#include "kernels/search/cuda/survivors.cuh"

namespace
{

constexpr uint32_t QUAD = 4, QUADS = SEARCH_GROUP / QUAD; // the rows of a hit, and the hits of a column

constexpr uint32_t EARLY_CHUNKS = 64; // that a block asks for while the levels are being found

// A bit for each quad of each column in which a row may reach the level. It has no branch.
template <bool is_mixed, uint32_t width, uint32_t warps>
DEVICE uint32_t find_hits(Shared<width, warps> &shared, const Products<width> &products,
                          const Marks<width> &marks)
{
    search_terms terms[SEARCH_GROUP];
    float error = 0, norm = 0;
#pragma unroll
    for (uint32_t row = 0; row < SEARCH_GROUP; row++) {
        terms[row] = shared.terms(row);
        error = fmaxf(error, terms[row].error), norm = fmaxf(norm, terms[row].norm);
    }
    uint32_t hits = 0;
#pragma unroll
    for (uint32_t column = 0; column < products.COLUMNS; column++) {
        const Test test = shared.tests[products.query(column)];
        const uint32_t allowed = is_mixed
                                     ? marks.of(products.query(column), column / 2 * SEARCH_BAND / WARP) >>
                                           threadIdx.x % GROUPS * SEARCH_GROUP
                                     : ~0U;
#pragma unroll
        for (uint32_t quad = 0; quad < QUADS; quad++) {
            bool reaches = false;
#pragma unroll
            for (uint32_t row = quad * QUAD; row < (quad + 1) * QUAD; row++) {

                reaches |=
                    may_reach(test, error, norm, terms[row], products.of[column][row]) & (allowed >> row & 1);
            }
            hits |= uint32_t(reaches) << (column * QUADS + quad);
        }
    }
    return hits;
}

template <uint32_t width, uint32_t warps>
DEVICE Hit make_hit(Shared<width, warps> &shared, const Products<width> &products, const Marks<width> &marks,
                    uint32_t number, uint32_t bit)
{
    const uint32_t query = products.query(bit / QUADS), first = bit % QUADS * QUAD;
    Hit hit = {
        {}, number + first, uint16_t(query), uint16_t(marks.of(query) >> (number + first) % SEARCH_TILE)};
#pragma unroll
    for (uint32_t row = 0; row < QUAD; row++) {
        const int32_t product = pick<Products<width>::COLUMNS * QUADS>(
            bit, [&](uint32_t i) { return products.of[i / QUADS][i % QUADS * QUAD + row]; });
        hit.ceilings[row] = search_ceiling(shared.tests[query].weights, shared.terms(first + row), product);
    }
    return hit;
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
    const bool has_rows = __any_sync(ALL_LANES, first.number != NO_ROW);
    Stream stream;
    if (has_rows) {
        stream.open(task, first.codes, EARLY_CHUNKS / warps);
    }
    begin_kernel(task);
    const bool is_mixed = shared.fill(task, make_test);
    if (!has_rows) {
        return;
    }

    Marks<width> marks, next_marks = {};
    const auto turn = [&](const Place &next) {
        marks = next_marks;
        next_marks.load(task, shared, is_mixed, next.number);
    };
    Queue<width, QUAD, 1> queue = {task, shared.tests, shared.own().hits, 0};
    pass_over(task, shared, queries, stream, first, move, turn,
              [&](const Products<width> &products, uint32_t number) {
                  const uint32_t hits = is_mixed ? find_hits<true>(shared, products, marks)
                                                 : find_hits<false>(shared, products, marks);
                  queue.add(hits,
                            [&](uint32_t bit) { return make_hit(shared, products, marks, number, bit); });
              });
    queue.list_from(0);
}

} // namespace

void search_list_scan(const void **kernels)
{
    kernels += SEARCH_SCAN;
#define LIST(width, warps) *kernels++ = reinterpret_cast<const void *>(scan<width, warps>);
    SEARCH_SHAPES(LIST)
}
