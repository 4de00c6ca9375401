/* Ruling a row out from its codes alone, for host and device. The promise is
 *
 *     if a row's score is at least as good as t, then search_ceiling() >= search_floor(t)
 *
 * and neither is ever a NaN. Rows that tie with t are kept too, since their ids decide.
 *
 * 1. Centring. Let x be the row and q the query, under cosine both scaled to unit length. With the centre c,
 *    and its direction m (0 if c is), put b = x - c. Then the value V to be maximised is a.b + p o + base:
 *
 *                       V              p      a          o            base
 *        dot, cosine    q.x            q.m    q - p m    m.b          q.c
 *        l2             -|q - x|^2/2   1      q - c      -|b|^2/2     -|a|^2/2
 *
 * 2. Codes. b = s (B + e) and a = u (A + f), where s and u are scales, B and A are integers, and e and f are
 *    what rounding lost. A.B is exact in 32 bits, as 127^2 * 16384 < 2^31. From a.b / (u s) = A.B + (A + f).e
 *    + f.B, the Cauchy-Schwarz inequality gives
 *
 *        (V - base) / u  <=  s (A.B + |A + f| |e| + |f| |B|) + (p / u) o
 *
 *    The right side is the ceiling, with |e| and |B| rounded up to a byte each, and the left is the floor.
 *
 * 3. Rounding in float32. The ceiling's factors, products and sums, in any order and fused or not, round
 *    each term at most 8 times, which moves it by less than r = 2^-20 of its size. With w = p / u, and
 *    G = |A + f| + |f| + |w| + 1, we have |A.B| <= G |B| and, but for l2, |w o| <= G s (|e| + |B|). So
 *    adding 4 r G to both |A + f| and |f| covers all four terms, with r G s (|e| + |B|) to spare. Under
 *    l2, w is left out of G; there w o is never positive, and o is moved towards 0 by 4 r of itself
 *    instead.
 *
 * 4. Rounding in float64. A sum of up to 16384 terms, ours or the score's, is off by less than 2^-38 of
 *    the sum of their sizes. That is a multiple of |q| |x| <= |q| |b| + |q| |c|, or of 1 where vectors
 *    were scaled, or under l2 of |a|^2, |b|^2 or the score. What step 3 has to spare covers the part in b,
 *    as |q| <= u G. The floor is lowered by `margin` for the other parts, and by step 5 for the score's.
 *
 * 5. The score's own rounding. A float64 that rounds to t or better is within 2^-24 |t| + 2^-150 of that,
 *    where the best infinity counts as the greatest float32. The floor allows twice as much.
 *
 * 6. Range. Float64 neither overflows nor underflows here. In float32, s is at least 2^-80, and e and B
 *    count as at least one step each, so what is to spare also covers any underflow. A row whose s would
 *    pass 2^48 is given the ceiling +inf. The least u keeps w finite. So only w o can overflow, under l2
 *    and to -inf, and then the true ceiling is below -2^126: a floor that is below that becomes -inf. */
#ifndef KERNELS_SEARCH_BOUND_H
#define KERNELS_SEARCH_BOUND_H

#include "kernels/search/layout.h"
#include "kernels/search/score.h"

#include <float.h>

#define SEARCH_GREATEST_CODE 127
#define SEARCH_ROUNDING 0x1p-18 /* 4 r */
#define SEARCH_LEAST_SCALE 0x1p-80
#define SEARCH_GREATEST_SCALE 0x1p48

/* A summary's `error` and `norm` count these steps, times the root of the dimension. */
#define SEARCH_ERROR_STEP (1.0 / 500)
#define SEARCH_NORM_STEP 0.5

/* What multiplies each part of a row's summary in the ceiling. */
struct search_weights {
    float error;
    float norm;
    float offset;
};

/* What is known of a query beside its codes. */
struct search_gauge {
    struct search_weights weights;
    double unit; /* u */
    double base;
    double margin;
};

/* A summary, ready for many queries. */
struct search_terms {
    float scale;
    float error;
    float norm;
    float offset;
};

/* An infinite scale goes to the error and the norm alone, whose weights are positive. */
HOST_DEVICE struct search_terms search_terms_of(struct search_summary summary)
{
    float scale = search_float_of_bits((uint32_t)summary.scale << 16);
    struct search_terms terms = {scale < FLT_MAX ? scale : 0, scale * (float)summary.error,
                                 scale * (float)summary.norm, summary.offset};
    return terms;
}

/* `product` is that of the row's codes with the query's. */
HOST_DEVICE float search_ceiling(struct search_weights query, struct search_terms row, int32_t product)
{
    return query.offset * row.offset + query.error * row.error + query.norm * row.norm +
           row.scale * (float)product;
}

HOST_DEVICE float search_floor(uint32_t metric, const struct search_gauge *gauge, float score)
{
    double merit = fminf(search_merit(metric, score), FLT_MAX);
    double value = (merit - fabs(merit) * 0x1p-23 - 0x1p-149) * (metric == GPUTOPK_L2 ? 0.5 : 1);
    double level = (value - gauge->base - gauge->margin) / gauge->unit;
    level -= fabs(level) * 0x1p-22 + 0x1p-125; /* so that the cast cannot raise it */
    return level < -0x1p126 ? -INFINITY : (float)fmin(level, 0x1p126);
}

/* About the score whose floor is `level`. It is for guesses, and promises nothing. */
HOST_DEVICE float search_score_near(uint32_t metric, const struct search_gauge *gauge, float level)
{
    return (float)((level * gauge->unit + gauge->base) * (metric == GPUTOPK_L2 ? -2 : 1));
}

/* Rounds to the nearest integer, in a way that every compiler vectorises. */
HOST_DEVICE double search_nearest(double small)
{
    return small + 0x1.8p52 - 0x1.8p52;
}

/* On the host one thread codes a query. On a GPU the threads of a block share its elements. */
#ifdef __CUDA_ARCH__
#define SEARCH_EACH(j, count) for (uint32_t j = threadIdx.x; j < (count); j += blockDim.x)
#else
#define SEARCH_EACH(j, count) for (size_t j = 0; (j) < (count); (j)++)
#endif

/* Replaces each of up to three values with its sum over those threads, or else with its greatest, for which
 * it must not be negative. */
HOST_DEVICE void search_agree(double *values, uint32_t count, bool on_sum)
{
#ifdef __CUDA_ARCH__
    __shared__ double warps[32][3];
    __syncthreads(); /* all have read the last values */
    for (int distance = 16; distance; distance /= 2) {
        for (uint32_t i = 0; i < count; i++) {
            double other = __shfl_xor_sync(~0U, values[i], distance);
            values[i] = on_sum ? values[i] + other : fmax(values[i], other);
        }
    }
    for (uint32_t i = 0; i < count; values[i++] = 0) {
        if (threadIdx.x % 32 == 0) {
            warps[threadIdx.x / 32][i] = values[i];
        }
    }
    __syncthreads();
    for (uint32_t warp = 0; warp < blockDim.x / 32; warp++) {
        for (uint32_t i = 0; i < count; i++) {
            values[i] = on_sum ? values[i] + warps[warp][i] : fmax(values[i], warps[warp][i]);
        }
    }
#endif
    (void)values, (void)count, (void)on_sum;
}

/* Writes a query's codes in their plain order, with zeros up to a whole chunk. */
HOST_DEVICE struct search_gauge search_code_query(const struct search_space *space, const float *centre,
                                                  const float *query, int8_t *codes)
{
    uint32_t dimension = space->dimension;
    bool is_l2 = space->metric == GPUTOPK_L2;
    double sums[3] = {0};
    SEARCH_EACH (j, dimension) {
        double q = query[j], c = centre[j];
        sums[0] += q * q, sums[1] += q * c, sums[2] += c * c;
    }
    search_agree(sums, 3, true);
    double qq = sums[0], qc = sums[1], cc = sums[2];

    /* a = stretch * query - pull * centre */
    double stretch = space->metric == GPUTOPK_COSINE ? 1 / sqrt(qq) : 1;
    double pull = is_l2 ? 1 : cc > 0 ? stretch * qc / cc : 0;
    double length = stretch * sqrt(qq);
    double greatest = 0;
    SEARCH_EACH (j, dimension) {
        double size = fabs(stretch * query[j] - pull * centre[j]);
        greatest = size > greatest ? size : greatest;
    }
    search_agree(&greatest, 1, false);

    double unit = fmax(greatest / SEARCH_GREATEST_CODE, is_l2 ? 0x1p-60 : length * 0x1p-30 + 0x1p-200);
    double inverse = 1 / unit;
    double squares[2] = {0};
    SEARCH_EACH (j, search_chunks(dimension) * SEARCH_CHUNK) {
        double exact = j < dimension ? (stretch * query[j] - pull * centre[j]) * inverse : 0;
        double code = search_nearest(exact);
        codes[j] = (int8_t)code;
        squares[0] += exact * exact, squares[1] += (exact - code) * (exact - code);
    }
    search_agree(squares, 2, true);
    double whole = squares[0], lost = squares[1];

    double weight = is_l2 ? inverse : pull * sqrt(cc) * inverse;
    double spare = SEARCH_ROUNDING * (sqrt(whole) + sqrt(lost) + (is_l2 ? 0 : fabs(weight)) + 1);
    double root = sqrt((double)dimension);
    struct search_gauge gauge;
    gauge.weights.error = (float)((sqrt(whole) + spare) * root * SEARCH_ERROR_STEP);
    gauge.weights.norm = (float)((sqrt(lost) + spare) * root * SEARCH_NORM_STEP);
    gauge.weights.offset = (float)weight;
    gauge.unit = unit;
    gauge.base = is_l2 ? -whole * unit * unit / 2 : stretch * qc;
    gauge.margin = 0x1p-35 * (is_l2 ? -gauge.base : length * sqrt(cc) + (space->metric == GPUTOPK_COSINE));
    return gauge;
}

/* A row's s, given the greatest size of an element of b: a bfloat16, or infinity if the row is too large. */
static inline double search_row_scale(double greatest)
{
    double least = fmax(greatest / SEARCH_GREATEST_CODE, SEARCH_LEAST_SCALE);
    if (least > SEARCH_GREATEST_SCALE) {
        return INFINITY;
    }
    return search_float_of_bits((search_bits_of_float((float)least) + 0xffff) & 0xffff0000);
}

/* From s, o, |e|^2 and |B|^2. */
static inline struct search_summary search_summarize(const struct search_space *space, double scale,
                                                     double offset, double lost, double kept)
{
    struct search_summary summary = {0, (uint16_t)(search_bits_of_float((float)scale) >> 16), 1, 1};
    if (scale > SEARCH_GREATEST_SCALE) {
        return summary;
    }
    if (space->metric == GPUTOPK_L2) {
        offset = offset > -0x1p-100 ? 0 : offset * (1 - SEARCH_ROUNDING);
    }
    summary.offset = (float)offset;
    summary.error = (uint8_t)(sqrt(lost / space->dimension) / SEARCH_ERROR_STEP + 1);
    summary.norm = (uint8_t)(sqrt(kept / space->dimension) / SEARCH_NORM_STEP + 1);
    return summary;
}

#endif
