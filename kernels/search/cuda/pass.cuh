// What the sample and the scans share in passing over tiles of codes. blockIdx.x picks `width` queries.
//
// A NaN for an offset, a row's or a query's, keeps it out of every maximum and comparison.
#pragma once

#include "kernels/search/cuda/product.cuh"
#include "kernels/search/cuda/rows.cuh"

namespace
{

// A lane's row of a tile. Eight neighbouring lanes have a group.
struct Place {
    const char *codes; // what the lane loads first
    const search_summary *summary;
    uint32_t number; // NO_ROW after the last tile
    bool is_present;

    DEVICE void point(const search_task &task, const Cursor &cursor, uint32_t to)
    {
        const search_segment &segment = cursor.segment(task);
        const uint32_t chunks = search_chunks(task.job.space.dimension);
        const uint32_t row = to - cursor.first, member = threadIdx.x % SEARCH_GROUP;
        const char *const start = static_cast<const char *>(segment.codes);
        codes = start + search_codes_at(chunks, row - member) + member * sizeof(uint4);
        summary = reinterpret_cast<const search_summary *>(start + search_summary_at(chunks, row));
        number = to;
        is_present = row < uint32_t(segment.rows);
    }

    DEVICE uint2 load_summary() const { return __ldcs(reinterpret_cast<const uint2 *>(summary)); }

    DEVICE search_terms terms(uint2 loaded) const
    {
        search_summary copy;
        memcpy(&copy, &loaded, sizeof copy);
        copy.offset = is_present ? copy.offset : NAN;
        return search_terms_of(copy);
    }
};

struct __align__(16) Test
{
    search_weights weights;
    float level;
};

struct __align__(16) Terms : search_terms{};

// The ceilings of up to four evenly spaced rows, one of which may reach its query's level.
struct __align__(8) Hit
{
    float ceilings[4];
    uint32_t number;
    uint16_t query;
    uint16_t allowed; // a bit for each row that its filter lets through
};

// A block's shared memory, which the queries' codes follow.
template <uint32_t width, uint32_t warps>
struct Shared {
    Test tests[width];
    int32_t filters[width];
    struct Own {
        Terms terms[SEARCH_GROUP][GROUPS];
        Hit hits[2 * WARP];
    } of_warp[warps];
    static_assert(sizeof(Test) + sizeof(int32_t) == SEARCH_QUERY_BYTES && sizeof(Own) == SEARCH_WARP_BYTES);

    DEVICE static Shared &get()
    {
        extern __shared__ __align__(128) uint4 memory[];
        return *reinterpret_cast<Shared *>(memory);
    }

    DEVICE Own &own() { return of_warp[threadIdx.x / WARP]; }

    DEVICE uint4 *codes() { return reinterpret_cast<uint4 *>(this + 1); }

    // Starts to bring in the queries' codes, and returns the lane's first vector of them.
    DEVICE const uint4 *open_codes(const search_task &task)
    {
        const uint32_t chunks = search_chunks(task.job.space.dimension), lane = threadIdx.x % WARP;
        if constexpr (width == SEARCH_BAND) {
            return reinterpret_cast<const uint4 *>(task.codes) + blockIdx.x * chunks * BAND_VECTORS + lane;
        } else {
            copy_queries(codes(), task.codes, chunks, width);
            return codes() + lane;
        }
    }

    // Waits for the codes, and fills in the rest. Returns whether a query may want fewer rows than the task
    // does.
    template <class MakeTest>
    DEVICE bool fill(const search_task &task, MakeTest make_test)
    {
        const search_job &job = task.job;
        const uint32_t query = blockIdx.x * width + threadIdx.x;
        if (threadIdx.x < width) {
            tests[threadIdx.x] =
                query < job.query_count ? make_test(task.states[query]) : Test{{0, 0, NAN}, 0};
            filters[threadIdx.x] = query < job.query_count ? job.queries[query].filter : -1;
        }
        __pipeline_wait_prior(0);
        static_assert(warps * WARP >= SEARCH_MAX_QUERIES);
        return __syncthreads_or(job.filter_count > 1 || (job.filter_count && threadIdx.x < job.query_count &&
                                                         job.queries[threadIdx.x].filter < 0));
    }

    // Of the tile that has this row.
    DEVICE uint32_t marks(const search_task &task, uint32_t query, uint32_t number) const
    {
        return filters[query] < 0
                   ? ~0U
                   : task.marks[size_t(number / SEARCH_TILE) * task.job.filter_count + filters[query]];
    }

    // Of a row of the group whose products the lane has.
    DEVICE search_terms terms(uint32_t row) { return Terms(own().terms[row][threadIdx.x % GROUPS]); }
};

// Calls judge(products, number) for each of a warp's tiles, with the number of the first row of the lane's
// products. move(place) finds the next tile, and turn(next) comes before each judge() and once at the start.
template <uint32_t width, uint32_t warps, class Move, class Turn, class Judge>
DEVICE void pass_over(const search_task &task, Shared<width, warps> &shared, const uint4 *queries,
                      Stream &stream, Place next, Move move, Turn turn, Judge judge)
{
    const uint32_t lane = threadIdx.x % WARP;

    uint2 bytes = next.load_summary();
    turn(next);
    while (__any_sync(ALL_LANES, next.number != NO_ROW)) {
        const Place place = next;
        move(next);
        const Products<width> products = stream.multiply<width>(queries, place.codes, next.codes);

        __syncwarp(); // all have read the last tile's terms
        shared.own().terms[lane % SEARCH_GROUP][lane / SEARCH_GROUP] = {place.terms(bytes)};
        __syncwarp();
        bytes = next.load_summary();
        turn(next);
        judge(products, __shfl_sync(ALL_LANES, place.number, lane % GROUPS * SEARCH_GROUP));
    }
}

} // namespace
