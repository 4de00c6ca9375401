// Where the codes of the queries lie, for the two ways of multiplying them. Those of a block lie together.
#pragma once

#include "kernels/search/cuda/order.cuh"

#include <cuda_pipeline_primitives.h>

namespace
{

constexpr uint32_t GROUPS = SEARCH_TILE / SEARCH_GROUP;
constexpr uint32_t CHUNK_WORDS = SEARCH_CHUNK / 4;
constexpr uint32_t BAND_VECTORS = SEARCH_BAND * SEARCH_CHUNK / sizeof(uint4); // in a chunk

// For product.cuh, as its lanes hold them: [block][chunk][band][half][lane][4].
DEVICE uint32_t place_of_word(const search_task &task, uint32_t query, uint32_t word)
{
    const uint32_t chunk = query / task.width * search_chunks(task.job.space.dimension) + word / CHUNK_WORDS;
    const uint32_t band = (chunk * task.width + query % task.width) / SEARCH_BAND;
    const uint32_t lane = query % SEARCH_BAND / 2 * GROUPS + word % CHUNK_WORDS / 4;
    return (band * BAND_VECTORS + word / 2 % 2 * WARP + lane) * 4 + word % 2 * 2 + query % 2;
}

// For wide_scan.cu, with each chunk's 4 by 4 words transposed: [block][chunk][4][query][4].
DEVICE uint32_t wide_place_of_word(const search_task &task, uint32_t query, uint32_t word)
{
    const uint32_t chunk =
        query / task.wide_width * search_wide_chunks(task.job.space.dimension) + word / CHUNK_WORDS;
    return ((chunk * 4 + word % 4) * task.wide_width + query % task.wide_width) * 4 + word % CHUNK_WORDS / 4;
}

// Starts to copy the codes of block blockIdx.x into shared memory.
DEVICE void copy_queries(uint4 *to, const uint32_t *codes, uint32_t chunks, uint32_t width)
{
    const uint32_t count = chunks * width * (SEARCH_CHUNK / sizeof(uint4));
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        __pipeline_memcpy_async(to + i, reinterpret_cast<const uint4 *>(codes) + blockIdx.x * count + i,
                                sizeof(uint4));
    }
    __pipeline_commit();
}

} // namespace
