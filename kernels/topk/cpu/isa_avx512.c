#define VECTOR_BYTES 64
#include "kernels/topk/cpu/vector.h"

#include <immintrin.h>

SPECIALIZED vector vector_max(vector a, vector b, size_t size)
{
    switch (size) {
    case 1:
        return _mm512_max_epi8(a, b);
    case 2:
        return _mm512_max_epi16(a, b);
    case 4:
        return _mm512_max_epi32(a, b);
    default:
        return _mm512_max_epi64(a, b);
    }
}

SPECIALIZED uint64_t vector_greater_bits(vector a, vector b, size_t size)
{
    switch (size) {
    case 1:
        return _mm512_cmpgt_epi8_mask(a, b);
    case 2:
        return _mm512_cmpgt_epi16_mask(a, b);
    case 4:
        return _mm512_cmpgt_epi32_mask(a, b);
    default:
        return _mm512_cmpgt_epi64_mask(a, b);
    }
}

#include "kernels/topk/cpu/isa_logits.h"
#include "kernels/topk/cpu/isa_loops.h"

const struct isa isa_avx512 = {"avx512", find, find_maxima, bisect, rank_rows, widen, weigh, tally};
