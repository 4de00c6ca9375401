/* The exact score, for host and device. Host code that includes this needs -ffp-contract=off. */
#ifndef KERNELS_SEARCH_SCORE_H
#define KERNELS_SEARCH_SCORE_H

#include "kernels/common/portable.h"
#include "kernels/search/job.h"

#include <math.h>
#include <string.h>

/* For a function whose loops become vector code only once its callers' constants are known. */
#define SEARCH_SPECIALIZED static inline __attribute__((always_inline))

enum { SEARCH_PARTIAL_SUMS = 32 };

HOST_DEVICE float search_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

HOST_DEVICE uint32_t search_bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

HOST_DEVICE size_t search_element_size(uint32_t dtype)
{
    return dtype == GPUTOPK_FLOAT32 ? 4 : 2;
}

/* The value of a finite float16. It has no branch, and meets no subnormal float32. */
HOST_DEVICE float search_widen_half(uint32_t bits)
{
    uint32_t is_subnormal = (bits & 0x7c00) ? 0 : UINT32_MAX;
    uint32_t moved = ((bits & 0x7fff) << 13) + (112U << 23) + (is_subnormal & 1U << 23);
    float size = search_float_of_bits(moved) - search_float_of_bits(is_subnormal & 113U << 23);
    return search_float_of_bits(search_bits_of_float(size) | (bits & 0x8000) << 16);
}

/* Element `j` of stored vectors. */
HOST_DEVICE float search_element(const void *vectors, uint32_t dtype, size_t j)
{
    if (dtype == GPUTOPK_FLOAT32) {
        return ((const float *)vectors)[j];
    }
    uint32_t bits = ((const uint16_t *)vectors)[j];
    return dtype == GPUTOPK_FLOAT16 ? search_widen_half(bits) : search_float_of_bits(bits << 16);
}

/* Adds a term to a partial sum. A product of two float32s is exact, so fusing that one changes nothing. */
HOST_DEVICE double search_add_term(uint32_t metric, double sum, double q, double x)
{
    if (metric != GPUTOPK_L2) {
        return sum + q * x;
    }
#ifdef __CUDA_ARCH__
    return sum + __dmul_rn(q - x, q - x);
#else
    return sum + (q - x) * (q - x);
#endif
}

/* The score, from the sum of the terms and, for cosine, each vector's sum with itself. */
HOST_DEVICE float search_score_of_sums(uint32_t metric, double sum, double query_square, double row_square)
{
    return (float)(metric == GPUTOPK_COSINE ? sum / sqrt(query_square * row_square) : sum);
}

/* A score's merit is greater where the score is better. The same call turns a merit back into the score. */
HOST_DEVICE float search_merit(uint32_t metric, float score)
{
    return metric == GPUTOPK_L2 ? -score : score;
}

#ifndef __CUDACC__

/* The sum of the terms of two vectors, in the order that the score prescribes. */
SEARCH_SPECIALIZED double search_sum(uint32_t metric, uint32_t dimension, const void *q, uint32_t q_dtype,
                                     const void *x, uint32_t x_dtype)
{
    double sums[SEARCH_PARTIAL_SUMS] = {0};
    size_t first = 0;
    for (; first + SEARCH_PARTIAL_SUMS <= dimension; first += SEARCH_PARTIAL_SUMS) {
        for (size_t i = 0; i < SEARCH_PARTIAL_SUMS; i++) {
            sums[i] = search_add_term(metric, sums[i], search_element(q, q_dtype, first + i),
                                      search_element(x, x_dtype, first + i));
        }
    }
    for (size_t i = 0; first + i < dimension; i++) {
        sums[i] = search_add_term(metric, sums[i], search_element(q, q_dtype, first + i),
                                  search_element(x, x_dtype, first + i));
    }
    for (size_t half = SEARCH_PARTIAL_SUMS / 2; half; half /= 2) {
        for (size_t i = 0; i < half; i++) {
            sums[i] += sums[i + half];
        }
    }
    return sums[0];
}

SEARCH_SPECIALIZED double search_square(uint32_t dimension, const void *x, uint32_t dtype)
{
    return search_sum(GPUTOPK_DOT, dimension, x, dtype, x, dtype);
}

SEARCH_SPECIALIZED float search_score_as(const struct search_space *space, const float *query,
                                         double query_square, const void *row, uint32_t dtype)
{
    uint32_t dimension = space->dimension;
    double sum = space->metric == GPUTOPK_L2
                     ? search_sum(GPUTOPK_L2, dimension, query, GPUTOPK_FLOAT32, row, dtype)
                     : search_sum(GPUTOPK_DOT, dimension, query, GPUTOPK_FLOAT32, row, dtype);
    double row_square = space->metric == GPUTOPK_COSINE ? search_square(dimension, row, dtype) : 0;
    return search_score_of_sums(space->metric, sum, query_square, row_square);
}

/* The score of a stored row. `query_square` is search_square() of the query. */
static inline float search_score(const struct search_space *space, const float *query, double query_square,
                                 const void *row)
{
    switch (space->dtype) {
    case GPUTOPK_FLOAT16:
        return search_score_as(space, query, query_square, row, GPUTOPK_FLOAT16);
    case GPUTOPK_BFLOAT16:
        return search_score_as(space, query, query_square, row, GPUTOPK_BFLOAT16);
    default:
        return search_score_as(space, query, query_square, row, GPUTOPK_FLOAT32);
    }
}

#endif

#endif
