/* The codes of stored rows. The names are those of the proof in bound.h. */
#ifndef KERNELS_SEARCH_CPU_ISA_ENCODE_H
#define KERNELS_SEARCH_CPU_ISA_ENCODE_H

#include "kernels/search/cpu/isa.h"

enum {
    SUMS = 16,         /* few enough sums for any processor's registers, and enough to keep its adders busy */
    FRACTION_BITS = 9, /* the most with which |e|^2 fits in 32 bits */
    ONE = 1 << FRACTION_BITS,
    AHEAD_BYTES = 8192,
};

/* Codes are cut from b / s in fixed point. Truncating moves an element by under 1 / ONE, and three roundings
 * to float32 before that by under 2^-15 in all. |e| is raised by what so much in each element could hide. */
#define UNSEEN (1.0 / ONE + 0x1p-15)

struct coder {
    const struct search_space *space;
    const float *centre;
    double inverse_length; /* of the centre; 0 if it is zero */
    double unseen;         /* of |e| */
    uint32_t chunks;
};

SEARCH_SPECIALIZED void widen_row(const void *row, uint32_t dtype, size_t dimension, float *restrict to)
{
    for (size_t j = 0; j < dimension; j++) {
        to[j] = search_element(row, dtype, j);
    }
}

SEARCH_SPECIALIZED double centre_element(float *element, double stretch, double centre, bool is_l2)
{
    double b = stretch * *element - centre;
    *element = (float)b;
    return b * (is_l2 ? b : centre);
}

/* Turns a row into b. Returns its product, before it was rounded, with itself under l2 or else the centre. */
SEARCH_SPECIALIZED double centre_row(float *restrict row, size_t dimension, double stretch,
                                     const float *restrict centre, bool is_l2)
{
    double sums[SUMS] = {0}, sum = 0;
    size_t first = 0;
    for (; first + SUMS <= dimension; first += SUMS) {
#pragma omp simd
        for (size_t i = 0; i < SUMS; i++) {
            sums[i] += centre_element(&row[first + i], stretch, centre[first + i], is_l2);
        }
    }
    for (size_t j = first; j < dimension; j++) {
        sum += centre_element(&row[j], stretch, centre[j], is_l2);
    }
    for (size_t i = 0; i < SUMS / 4; i++) {
        sum += (sums[i] + sums[i + SUMS / 4]) + (sums[i + SUMS / 2] + sums[i + 3 * SUMS / 4]);
    }
    return sum;
}

/* Sizes are in the order of their bits, and compilers vectorise the greatest of integers. */
SEARCH_SPECIALIZED float greatest_size(const float *b, size_t count)
{
    int32_t greatest = 0;
    for (size_t j = 0; j < count; j++) {
        int32_t size = (int32_t)(search_bits_of_float(b[j]) & INT32_MAX);
        greatest = size > greatest ? size : greatest;
    }
    return search_float_of_bits((uint32_t)greatest);
}

/* Takes a row with zeros up to a whole chunk, and spoils it. Meanwhile it fetches as much from `ahead`. */
SEARCH_SPECIALIZED struct search_summary encode_row(const struct coder *coder, float *restrict row,
                                                    int8_t *restrict codes, uintptr_t ahead)
{
    const struct search_space *space = coder->space;
    uint32_t dimension = space->dimension;
    double stretch =
        space->metric == GPUTOPK_COSINE ? 1 / sqrt(search_square(dimension, row, GPUTOPK_FLOAT32)) : 1;
    double offset = space->metric == GPUTOPK_L2
                        ? centre_row(row, dimension, 1, coder->centre, true) / -2
                        : centre_row(row, dimension, stretch, coder->centre, false) * coder->inverse_length;

    size_t width = coder->chunks * SEARCH_CHUNK;
    double scale = search_row_scale(greatest_size(row, width));
    if (isinf(scale)) {
        memset(row, 0, width * sizeof *row); /* it may hold infinities, and its codes count for nothing */
    }
    float inverse = ONE / (float)scale;
    int32_t lost = 0, kept = 0;
    for (size_t chunk = 0; chunk < coder->chunks; chunk++) {
        for (size_t line = 0; line < search_element_size(space->dtype); line++, ahead += SEARCH_LINE) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array */
            __builtin_prefetch((const void *)ahead);
        }
        for (size_t j = 0; j < SEARCH_CHUNK; j++) {
            int32_t raised = (int32_t)(row[chunk * SEARCH_CHUNK + j] * inverse) + ONE / 2;
            int16_t code = (int16_t)(raised >> FRACTION_BITS);
            int16_t error = (int16_t)((raised & (ONE - 1)) - ONE / 2);
            codes[chunk * SEARCH_CHUNK_STRIDE + j] = (int8_t)code;
            lost += error * error, kept += code * code;
        }
    }
    double error = sqrt(lost) / ONE + coder->unseen;
    return search_summarize(space, scale, offset, error * error, kept);
}

static void encode(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes)
{
    uint32_t dimension = space->dimension;
    double square = search_square(dimension, centre, GPUTOPK_FLOAT32);
    struct coder coder = {space, centre, square > 0 ? 1 / sqrt(square) : 0, UNSEEN * sqrt(dimension),
                          search_chunks(dimension)};
    _Alignas(SEARCH_LINE) float wide[SEARCH_MAX_DIMENSION];
    memset(wide, 0, coder.chunks * SEARCH_CHUNK * sizeof *wide);
    for (uint32_t row = (uint32_t)first; row < first + count; row++) {
        const void *from = (const char *)vectors + row * (dimension * search_element_size(space->dtype));
        if (space->dtype == GPUTOPK_FLOAT32) {
            widen_row(from, GPUTOPK_FLOAT32, dimension, wide);
        } else if (space->dtype == GPUTOPK_FLOAT16) {
            widen_row(from, GPUTOPK_FLOAT16, dimension, wide);
        } else {
            widen_row(from, GPUTOPK_BFLOAT16, dimension, wide);
        }
        struct search_summary summary =
            encode_row(&coder, wide, (int8_t *)codes + search_codes_at(coder.chunks, row),
                       (uintptr_t)from + AHEAD_BYTES);
        memcpy((char *)codes + search_summary_at(coder.chunks, row), &summary, sizeof summary);
    }
}

#endif
