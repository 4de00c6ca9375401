#include "kernels/search/cpu/isa.h"

#include <immintrin.h>

typedef int32_t vector __attribute__((vector_size(64)));

enum { LANES = 16, FEW_QUERIES = 2, TILE_QUERIES = 6, TILE_VECTORS = 4, PAIR_LIMIT = INT16_MAX };

SEARCH_SPECIALIZED vector add_products(vector sums, vector rows, vector query)
{
    return (vector)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)rows, (__m512i)query);
}

SEARCH_SPECIALIZED vector add_signed_products(vector sums, vector rows, vector query)
{
    __mmask64 negative = _mm512_movepi8_mask((__m512i)query);
    __m512i turned = _mm512_mask_sub_epi8((__m512i)rows, negative, _mm512_setzero_si512(), (__m512i)rows);
    return add_products(sums, (vector)_mm512_abs_epi8((__m512i)query), (vector)turned);
}

SEARCH_SPECIALIZED void exchange(vector *a, vector *b, int width)
{
    const vector lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector even = lanes + (((lanes & width) != 0) & (LANES - width));
    __m512i first = (__m512i)*a, second = (__m512i)*b;
    *a = (vector)_mm512_permutex2var_epi32(first, (__m512i)even, second);
    *b = (vector)_mm512_permutex2var_epi32(first, (__m512i)(even + width), second);
}

SEARCH_SPECIALIZED uint64_t reaching(const float *ceilings, float level)
{
    uint64_t rows = 0;
    for (size_t row = 0; row < SEARCH_GRANULE; row += LANES) {
        __m512 some = _mm512_load_ps(ceilings + row);
        rows |= (uint64_t)_mm512_cmp_ps_mask(some, _mm512_set1_ps(level), _CMP_GE_OQ) << row;
    }
    return rows;
}

#include "kernels/search/cpu/isa_products.h"

const struct search_isa search_isa_avx512 = {"avx512", prepare, sift, cut, search_score, import, encode};
