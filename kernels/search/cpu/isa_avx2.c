#include "kernels/search/cpu/isa.h"

#include <immintrin.h>

typedef int32_t vector __attribute__((vector_size(32)));

enum {
    LANES = 8,
    FEW_QUERIES = 2,
    TILE_QUERIES = 4,
    TILE_VECTORS = 2,
    PAIR_LIMIT = INT16_MAX / UINT8_MAX, /* since each pair of products is first summed in 16 bits */
};

SEARCH_SPECIALIZED vector add_products(vector sums, vector rows, vector query)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)rows, (__m256i)query);
    return sums + (vector)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

/* No size passes 127, so a pair of products fits. */
SEARCH_SPECIALIZED vector add_signed_products(vector sums, vector rows, vector query)
{
    return add_products(sums, (vector)_mm256_abs_epi8((__m256i)query),
                        (vector)_mm256_sign_epi8((__m256i)rows, (__m256i)query));
}

SEARCH_SPECIALIZED void exchange(vector *a, vector *b, int width)
{
    __m256i first = (__m256i)*a, second = (__m256i)*b;
    if (width == 1) {
        *a = (vector)_mm256_blend_epi32(first, _mm256_slli_epi64(second, 32), 0xaa);
        *b = (vector)_mm256_blend_epi32(_mm256_srli_epi64(first, 32), second, 0xaa);
    } else if (width == 2) {
        *a = (vector)_mm256_unpacklo_epi64(first, second);
        *b = (vector)_mm256_unpackhi_epi64(first, second);
    } else {
        *a = (vector)_mm256_permute2x128_si256(first, second, 0x20);
        *b = (vector)_mm256_permute2x128_si256(first, second, 0x31);
    }
}

SEARCH_SPECIALIZED uint64_t reaching(const float *ceilings, float level)
{
    uint64_t rows = 0;
    for (size_t row = 0; row < SEARCH_GRANULE; row += LANES) {
        __m256 reach = _mm256_cmp_ps(_mm256_load_ps(ceilings + row), _mm256_set1_ps(level), _CMP_GE_OQ);
        rows |= (uint64_t)_mm256_movemask_ps(reach) << row;
    }
    return rows;
}

#include "kernels/search/cpu/isa_products.h"

const struct search_isa search_isa_avx2 = {"avx2", prepare, sift, cut, search_score, import, encode};
