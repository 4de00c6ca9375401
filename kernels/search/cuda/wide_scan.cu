// The scan for many queries on sm_90, where a team of four warps multiplies faster than four can alone.
//
// Each warp still takes tiles of its own, half a tile at a time. Rows are the first operand here, in
// registers, and the tensor cores read the queries from shared memory. Lane 4 g + t loads bytes 16 t to 16 t
// + 15 of each chunk of rows g and g + 8, and ends up with their products with queries 2 t and 2 t + 1 of
// each eight.
#include "kernels/search/cuda/survivors.cuh"

namespace
{

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr uint32_t TEAM = 4 * WARP;
constexpr uint32_t PANEL = 128,
                   COLUMNS = PANEL / 4; // the queries in one instruction, and a lane's among them
constexpr uint32_t ROWS = 2;            // of a lane
constexpr uint32_t AHEAD = 3;           // steps, for the cache
constexpr uint32_t STEP_BYTES = SEARCH_WIDE_STEP * SEARCH_CHUNK_STRIDE; // of a group

// A lane's products with a panel of queries.
struct Panel {
    int32_t d[COLUMNS * ROWS];

    DEVICE static uint32_t query(uint32_t column)
    {
        return column / 2 * 8 + threadIdx.x % 4 * 2 + column % 2;
    }
    DEVICE int32_t of(uint32_t column, uint32_t row) const
    {
        return d[column / 2 * 4 + row * 2 + column % 2];
    }

#define EIGHT(i)                                                                                             \
    "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]), "+r"(d[i + 5]),              \
        "+r"(d[i + 6]), "+r"(d[i + 7])
#define PRODUCTS EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)

    // Counting in vectors: where the queries lie, and how far apart the quarters of a chunk are.
    DEVICE static uint32_t describe(const uint4 *queries, uint32_t width)
    {
        return shared_address(queries) / uint32_t(sizeof(uint4)) | width << 16;
    }

    // Starts on half a chunk.
    DEVICE void start(uint4 rows, uint32_t queries, bool adds)
    {
        asm volatile("{ .reg .pred p; .reg .b64 q; setp.ne.b32 p, %69, 0; mov.b64 q, {%68, 8};"
                     "wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {"
                     "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
                     "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,"
                     "%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
                     "}, {%64,%65,%66,%67}, q, p; }"
                     : PRODUCTS
                     : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(queries), "r"(int(adds)));
    }

    DEVICE void await()
    {
        asm volatile("wgmma.wait_group.sync.aligned 0;" : PRODUCTS::"memory");
    }
};

// Loads each step of chunks while the one before it is multiplied, and asks for a later one. Where a row's
// last step is short, what follows in the granule is read, and meets zeros.
struct WideStream {
    uint4 coming[SEARCH_WIDE_STEP][ROWS];
    uint32_t steps, stride, ahead;

    DEVICE explicit WideStream(const search_task &task)
        : steps(search_wide_chunks(task.job.space.dimension) / SEARCH_WIDE_STEP),
          stride(search_chunks(task.job.space.dimension) * SEARCH_CHUNK_STRIDE), ahead(min(AHEAD, steps))
    {
    }

    DEVICE const char *start_of(const Place &tile) const
    {
        return reinterpret_cast<const char *>(__shfl_sync(ALL_LANES, uintptr_t(tile.codes), 0));
    }

    DEVICE void load(const char *step)
    {
#pragma unroll
        for (uint32_t i = 0; i < SEARCH_WIDE_STEP * ROWS; i++) {
            const char *const from = step + i % ROWS * stride + i / ROWS * SEARCH_CHUNK_STRIDE;
            coming[i / ROWS][i % ROWS] =
                load_vector<Caching::NOWHERE>(reinterpret_cast<const uint4 *>(from) + threadIdx.x % WARP);
        }
    }

    template <uint32_t panels>
    DEVICE void multiply(Panel (&products)[panels], uint32_t queries, const char *rows, const char *next)
    {
        constexpr uint32_t HALVES = 2 * SEARCH_WIDE_STEP, WIDTH = panels * PANEL;
        const auto find = [&](uint32_t step) {
            return step < steps ? rows + step * STEP_BYTES : next + (step - steps) * STEP_BYTES;
        };
#pragma unroll 1
        for (uint32_t step = 0; step < steps; step++, queries += HALVES * 2 * WIDTH) {
            uint4 halves[HALVES];
#pragma unroll
            for (uint32_t i = 0; i < HALVES; i++) {
                const uint4 upper = coming[i / 2][0], lower = coming[i / 2][1];
                halves[i] = i % 2 ? uint4{upper.z, lower.z, upper.w, lower.w}
                                  : uint4{upper.x, lower.x, upper.y, lower.y};
            }
            load(find(step + 1));

            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
            for (uint32_t i = 0; i < HALVES * panels; i++) {
                const uint32_t half = i / panels;
                products[i % panels].start(halves[half], queries + half * 2 * WIDTH + i % panels * PANEL,
                                           i >= panels || step);
            }
            asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
            prefetch_line(find(step + ahead) + threadIdx.x % ROWS * stride +
                          threadIdx.x % WARP / ROWS * SEARCH_CHUNK);
#pragma unroll
            for (Panel &panel : products) {
                panel.await();
            }
        }
    }
};

DEVICE bool any_in_team(bool holds)
{
    uint32_t any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.or.pred p, %2, %3, p; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"(uint32_t(holds)), "r"(1 + threadIdx.x / TEAM), "n"(TEAM));
    return __any_sync(ALL_LANES, any); // tells the compiler that the lanes agree
}

DEVICE search_terms terms_in_lane(search_terms terms, uint32_t lane)
{
    return {__shfl_sync(ALL_LANES, terms.scale, lane), __shfl_sync(ALL_LANES, terms.error, lane),
            __shfl_sync(ALL_LANES, terms.norm, lane), __shfl_sync(ALL_LANES, terms.offset, lane)};
}

// A lane's two rows.
struct Rows {
    search_terms terms[ROWS];
    uint32_t number; // of the first

    // A bit for each column in which one may reach the level. The panel starts at query `first`.
    template <bool is_mixed, uint32_t width>
    DEVICE uint32_t find_hits(const Panel &panel, uint32_t first, const Test *tests,
                              const Marks<width> &marks) const
    {
        const float error = fmaxf(terms[0].error, terms[1].error), norm = fmaxf(terms[0].norm, terms[1].norm);
        uint32_t hits = 0;
#pragma unroll
        for (uint32_t column = 0; column < COLUMNS; column++) {
            const uint32_t query = first + panel.query(column);
            const Test test = tests[query];
            const uint32_t allowed =
                is_mixed ? marks.of(query, (first + column / 2 * 8) / WARP) >> number % SEARCH_TILE : ~0U;
            bool reaches = false;
#pragma unroll
            for (uint32_t row = 0; row < ROWS; row++) {

                reaches |= may_reach(test, error, norm, terms[row], panel.of(column, row)) &
                           (allowed >> row * SEARCH_GROUP & 1);
            }
            hits |= uint32_t(reaches) << column;
        }
        return hits;
    }

    DEVICE Hit make_hit(const Panel &panel, uint32_t column, uint32_t query, const Test &test,
                        uint32_t marks) const
    {
        Hit hit = {{}, number, uint16_t(query), uint16_t(marks >> number % SEARCH_TILE)};
#pragma unroll
        for (uint32_t row = 0; row < ROWS; row++) {
            hit.ceilings[row] =
                search_ceiling(test.weights, terms[row],
                               pick<COLUMNS>(column, [&](uint32_t i) { return panel.of(i, row); }));
        }
        return hit;
    }
};

// A warp that has run out of tiles goes through the motions, with no row present, until its team has.
template <uint32_t width, uint32_t warps>
__global__ __launch_bounds__(warps *WARP, 1) void wide_scan(const __grid_constant__ search_task task)
{
    auto &shared = Shared<width, warps>::get();
    copy_queries(shared.codes(), task.wide_codes, search_wide_chunks(task.job.space.dimension), width);
    Route<warps> route(task);
    Place next;
    next.point(task, Cursor(task, 0), threadIdx.x % WARP);
    route.move(task, next);
    WideStream stream(task);
    stream.load(stream.start_of(next));
    begin_kernel(task);
    const bool is_mixed = shared.fill(task, make_test);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads(); // now the tensor cores see the queries too

    Queue<width, ROWS, SEARCH_GROUP> queue = {task, shared.tests, shared.own().hits, 0};
    Panel products[width / PANEL] = {};
    while (any_in_team(next.number != NO_ROW)) {
        const Place place = next;
        const uint2 summary = place.load_summary();
        Marks<width> marks;
        marks.load(task, shared, is_mixed, place.number);
        route.move(task, next);
        const char *const first_half = stream.start_of(place), *const second_half =
                                                                   first_half + ROWS * stream.stride;
#pragma unroll 1
        for (uint32_t half = 0; half < 2; half++) {
            stream.multiply(products, Panel::describe(shared.codes(), width), half ? second_half : first_half,
                            half ? stream.start_of(next) : second_half);
            const search_terms own = place.terms(summary);
            const uint32_t row = half * ROWS * SEARCH_GROUP + threadIdx.x % WARP / 4;
            const Rows rows = {{terms_in_lane(own, row), terms_in_lane(own, row + SEARCH_GROUP)},
                               place.number - threadIdx.x % WARP + row};
#pragma unroll
            for (uint32_t first = 0; first < width; first += PANEL) {
                const Panel &panel = products[first / PANEL];
                const uint32_t hits = is_mixed ? rows.find_hits<true>(panel, first, shared.tests, marks)
                                               : rows.find_hits<false>(panel, first, shared.tests, marks);
                queue.add(hits, [&](uint32_t column) {
                    const uint32_t query = first + panel.query(column);
                    return rows.make_hit(panel, column, query, shared.tests[query],
                                         is_mixed ? marks.of(query) : ~0U);
                });
            }
        }
    }
    queue.list_from(0);
}

#else

// The host tells this stand-in by its limit of one thread.
template <uint32_t width, uint32_t warps>
__global__ __launch_bounds__(1) void wide_scan(const __grid_constant__ search_task)
{
}

#endif

} // namespace

void search_list_wide_scan(const void **kernels)
{
    kernels += SEARCH_WIDE_SCAN;
#define LIST(width, warps) *kernels++ = reinterpret_cast<const void *>(wide_scan<width, warps>);
    SEARCH_WIDE_SHAPES(LIST)
}
