// The products of a tile of rows with a block's queries, on tensor cores.
//
// Each warp works alone. A tile is four groups of rows, and lanes 8 u to 8 u + 7 load group u, two rows at a
// time, straight into the registers of the second operand. The first is a band of 16 queries. Neither has its
// dimensions in the order in which the instruction counts them, but both have the same, and so has the sum.
// Lane 4 g + t ends up with the products of group t with queries 2 g and 2 g + 1 of each band.
#pragma once

#include "kernels/search/cuda/order.cuh"

#include <cuda_pipeline_primitives.h>

namespace
{

constexpr uint32_t GROUPS = SEARCH_TILE / SEARCH_GROUP;
constexpr uint32_t PAIRS = SEARCH_GROUP / 2;
constexpr uint32_t BAND_VECTORS = SEARCH_BAND * SEARCH_CHUNK / sizeof(uint4); // in a chunk

// Where a word of a query's codes lies among the task's: [block of queries][chunk][band][half][lane][4].
DEVICE uint32_t place_of_query_word(const search_task &task, uint32_t query, uint32_t word)
{
    constexpr uint32_t WORDS = SEARCH_CHUNK / 4;
    const uint32_t chunk = query / task.width * search_chunks(task.job.space.dimension) + word / WORDS;
    const uint32_t band = (chunk * task.width + query % task.width) / SEARCH_BAND;
    const uint32_t lane = query % SEARCH_BAND / 2 * GROUPS + word % WORDS / 4;
    return (band * BAND_VECTORS + word / 2 % 2 * WARP + lane) * 4 + word % 2 * 2 + query % 2;
}

// Adds half a chunk to the products of two queries with two rows.
DEVICE void multiply_add(int32_t *even, int32_t *odd, uint4 queries, uint2 rows)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+r"(even[0]), "+r"(even[1]), "+r"(odd[0]), "+r"(odd[1])
        : "r"(queries.x), "r"(queries.y), "r"(queries.z), "r"(queries.w), "r"(rows.x), "r"(rows.y));
#else
    const auto add = [](int32_t *sums, uint32_t a, uint32_t b) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+r"(sums[0]), "+r"(sums[1])
            : "r"(a), "r"(b));
    };
    add(even, queries.x, rows.x);
    add(odd, queries.y, rows.x);
    add(even, queries.z, rows.y);
    add(odd, queries.w, rows.y);
#endif
}

// A lane's part of one chunk of a tile.
struct Chunk {
    uint4 pairs[PAIRS];

    DEVICE void load(const char *from)
    {
#pragma unroll
        for (uint32_t i = 0; i < PAIRS; i++) {
            asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                         : "=r"(pairs[i].x), "=r"(pairs[i].y), "=r"(pairs[i].z), "=r"(pairs[i].w)
                         : "l"(from + i * 2 * SEARCH_CHUNK));
        }
    }
};

// A lane's *columns* are its queries.
template <uint32_t width>
struct Products {
    static constexpr uint32_t BANDS = width / SEARCH_BAND, COLUMNS = 2 * BANDS;
    int32_t of[COLUMNS][SEARCH_GROUP] = {};

    DEVICE static uint32_t query(uint32_t column)
    {
        return column / 2 * SEARCH_BAND + threadIdx.x % WARP / GROUPS * 2 + column % 2;
    }

    DEVICE void add(const Chunk &chunk, const uint4 *queries)
    {
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
#pragma unroll
            for (uint32_t band = 0; band < BANDS; band++) {
                const uint4 q = queries[band * BAND_VECTORS + half * WARP];
#pragma unroll
                for (uint32_t i = 0; i < PAIRS; i++) {
                    const uint4 x = chunk.pairs[i];
                    multiply_add(&of[2 * band][2 * i], &of[2 * band + 1][2 * i], q,
                                 half ? uint2{x.z, x.w} : uint2{x.x, x.y});
                }
            }
        }
    }
};

// Returns the lane's first vector of the block's queries. A barrier must follow.
template <uint32_t width>
DEVICE const uint4 *open_queries(const search_task &task, uint4 *shared)
{
    const uint32_t count = search_chunks(task.job.space.dimension) * (width / SEARCH_BAND * BAND_VECTORS);
    const uint4 *const codes = reinterpret_cast<const uint4 *>(task.codes) + blockIdx.x * count;
    if constexpr (width == SEARCH_BAND) {
        return codes + threadIdx.x % WARP;
    } else {
        for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
            __pipeline_memcpy_async(shared + i, codes + i, sizeof(uint4));
        }
        __pipeline_commit();
        return shared + threadIdx.x % WARP;
    }
}

// Keeps two chunks on their way to registers at all times, also from one tile to the next.
struct Stream {
    Chunk even, odd;
    uint32_t chunks, ahead;

    DEVICE Stream(const search_task &task, const char *first)
        : chunks(search_chunks(task.job.space.dimension)), ahead(min(task.ahead, chunks))
    {
        even.load(first);
        odd.load(first + (chunks > 1) * SEARCH_CHUNK_STRIDE);
        for (uint32_t index = 2; index < ahead; index++) {
            prefetch(first + index * SEARCH_CHUNK_STRIDE);
        }
    }

    // Each lane asks for a row's part.
    DEVICE static void prefetch(const char *chunk)
    {
        prefetch_line(chunk + threadIdx.x % SEARCH_GROUP * (SEARCH_CHUNK - sizeof(uint4)));
    }

    template <uint32_t width>
    DEVICE Products<width> multiply(const uint4 *queries, const char *tile, const char *next)
    {
        Products<width> products;
        const auto step = [&](Chunk &chunk, uint32_t index) {
            if (ahead > 2) {
                const uint32_t later = index + ahead;
                prefetch(later < chunks ? tile + later * SEARCH_CHUNK_STRIDE
                                        : next + (later - chunks) * SEARCH_CHUNK_STRIDE);
            }
            products.add(chunk, queries + index * (products.BANDS * BAND_VECTORS));
            chunk.load(index + 2 < chunks ? tile + (index + 2) * SEARCH_CHUNK_STRIDE
                                          : next + index % 2 * SEARCH_CHUNK_STRIDE);
        };
#pragma unroll 1
        for (uint32_t index = 0; index < chunks; index += 2) {
            step(even, index);
            if (index + 1 < chunks) {
                step(odd, index + 1);
            }
        }
        return products;
    }
};

} // namespace
