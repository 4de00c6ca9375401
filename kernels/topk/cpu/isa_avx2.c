#define VECTOR_BYTES 32
#include "kernels/topk/cpu/vector.h"

#include <immintrin.h>

SPECIALIZED vector vector_max(vector a, vector b, size_t size)
{
    switch (size) {
    case 1:
        return _mm256_max_epi8(a, b);
    case 2:
        return _mm256_max_epi16(a, b);
    case 4:
        return _mm256_max_epi32(a, b);
    default:
        return vector_max_by_blend(a, b, size);
    }
}

SPECIALIZED uint64_t vector_greater_bits(vector a, vector b, size_t size)
{
    __m256i greater = vector_greater(a, b, size);
    switch (size) {
    case 1:
        return (uint32_t)_mm256_movemask_epi8(greater);
    case 2:
        return (uint32_t)_mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(greater), _mm256_extracti128_si256(greater, 1)));
    case 4:
        return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(greater));
    default:
        return (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(greater));
    }
}

#include "kernels/topk/cpu/isa_logits.h"
#include "kernels/topk/cpu/isa_loops.h"

const struct isa isa_avx2 = {"avx2", find, find_maxima, bisect, rank_rows, widen, weigh, tally};
