// The products of a tile of rows with a block's queries, on tensor cores.
//
// Each warp works alone. A tile is four groups of rows, and lanes 8 u to 8 u + 7 load group u, two rows at a
// time, straight into the registers of the second operand. The first is a band of 16 queries. Neither has its
// dimensions in the order in which the instruction counts them, but both have the same, and so has the sum.
// Lane 4 g + t ends up with the products of group t with queries 2 g and 2 g + 1 of each band.
#pragma once

#include "kernels/search/cuda/queries.cuh"

namespace
{

constexpr uint32_t PAIRS = SEARCH_GROUP / 2;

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
            pairs[i] =
                load_vector<Caching::NOWHERE>(reinterpret_cast<const uint4 *>(from + i * 2 * SEARCH_CHUNK));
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

// Keeps two chunks on their way to registers, also from one tile to the next.
struct Stream {
    Chunk even, odd;
    uint32_t chunks;

    // The first `early` chunks are asked into the cache at once.
    DEVICE void open(const search_task &task, const char *first, uint32_t early)
    {
        chunks = search_chunks(task.job.space.dimension);
        even.load(first);
        odd.load(first + (chunks > 1) * SEARCH_CHUNK_STRIDE);
#pragma unroll 1
        for (uint32_t index = 2; index < min(early, chunks); index++) {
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
        // The widest shape has too few warps to keep the memory busy with those two.
        constexpr uint32_t AHEAD = width > 64 ? 4 : 0;
        Products<width> products;
        const auto step = [&](Chunk &chunk, uint32_t index) {
            if (AHEAD && chunks >= AHEAD) {
                const uint32_t later = index + AHEAD;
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
