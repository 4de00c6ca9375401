/* The codes of stored rows. The names are those of the proof in bound.h. */
#ifndef KERNELS_SEARCH_CPU_ISA_ENCODE_H
#define KERNELS_SEARCH_CPU_ISA_ENCODE_H

#include "kernels/search/cpu/isa.h"

enum {
    SUMS = 16,         /* few enough sums for any processor's registers, and enough to keep its adders busy */
    FRACTION_BITS = 9, /* the most with which |e|^2 fits in 32 bits */
    ONE = 1 << FRACTION_BITS,
    BATCH_ELEMENTS = 2048,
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

SEARCH_SPECIALIZED void widen_as(const void *row, uint32_t dtype, size_t dimension, float *restrict to)
{
    for (size_t j = 0; j < dimension; j++) {
        to[j] = search_element(row, dtype, j);
    }
}

SEARCH_SPECIALIZED void widen_row(const void *row, uint32_t dtype, size_t dimension, float *restrict to)
{
    if (dtype == GPUTOPK_FLOAT32) {
        widen_as(row, GPUTOPK_FLOAT32, dimension, to);
    } else if (dtype == GPUTOPK_FLOAT16) {
        widen_as(row, GPUTOPK_FLOAT16, dimension, to);
    } else {
        widen_as(row, GPUTOPK_BFLOAT16, dimension, to);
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

/* A row on its way to being coded. */
struct draft {
    float *row; /* with zeros up to a whole chunk */
    double stretch;
    double offset;
    double scale;
    int32_t lost; /* in fixed point */
    int32_t kept;
};

/* Meanwhile it fetches as many stored elements from `ahead`. */
SEARCH_SPECIALIZED void cut_codes(const struct coder *coder, struct draft *draft, int8_t *restrict codes,
                                  uintptr_t ahead)
{
    if (isinf(draft->scale)) { /* b may hold infinities, and its codes count for nothing */
        memset(draft->row, 0, coder->chunks * SEARCH_CHUNK * sizeof *draft->row);
    }
    const float *restrict b = draft->row;
    float inverse = ONE / (float)draft->scale;
    int32_t lost = 0, kept = 0;
    for (size_t chunk = 0; chunk < coder->chunks; chunk++) {
        for (size_t line = 0; line < search_element_size(coder->space->dtype); line++, ahead += SEARCH_LINE) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array */
            __builtin_prefetch((const void *)ahead);
        }
        for (size_t j = 0; j < SEARCH_CHUNK; j++) {
            int32_t raised = (int32_t)(b[chunk * SEARCH_CHUNK + j] * inverse) + ONE / 2;
            int16_t code = (int16_t)(raised >> FRACTION_BITS);
            int16_t error = (int16_t)((raised & (ONE - 1)) - ONE / 2);
            codes[chunk * SEARCH_CHUNK_STRIDE + j] = (int8_t)code;
            lost += error * error, kept += code * code;
        }
    }
    draft->lost = lost, draft->kept = kept;
}

/* A step is taken for all the rows before the next, so that one's roots and quotients overlap another's
 * loops. */
SEARCH_SPECIALIZED void encode_batch(const struct coder *coder, struct draft *drafts, const void *vectors,
                                     uint32_t first, uint32_t count, int8_t *codes)
{
    const struct search_space *space = coder->space;
    uint32_t dimension = space->dimension, chunks = coder->chunks;
    size_t row_size = dimension * search_element_size(space->dtype);
    const char *from = (const char *)vectors + first * row_size;
    for (uint32_t i = 0; i < count; i++) {
        widen_row(from + i * row_size, space->dtype, dimension, drafts[i].row);
    }
    for (uint32_t i = 0; space->metric == GPUTOPK_COSINE && i < count; i++) {
        drafts[i].stretch = 1 / sqrt(search_square(dimension, drafts[i].row, GPUTOPK_FLOAT32));
    }
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        draft->offset = space->metric == GPUTOPK_L2
                            ? centre_row(draft->row, dimension, 1, coder->centre, true) / -2
                            : centre_row(draft->row, dimension, draft->stretch, coder->centre, false) *
                                  coder->inverse_length;
    }
    for (uint32_t i = 0; i < count; i++) {
        drafts[i].scale = search_row_scale(greatest_size(drafts[i].row, chunks * SEARCH_CHUNK));
    }
    for (uint32_t i = 0; i < count; i++) {
        cut_codes(coder, &drafts[i], codes + search_codes_at(chunks, first + i),
                  (uintptr_t)from + (count + i) * row_size);
    }
    for (uint32_t i = 0; i < count; i++) {
        double error = sqrt(drafts[i].lost) / ONE + coder->unseen;
        struct search_summary summary =
            search_summarize(space, drafts[i].scale, drafts[i].offset, error * error, drafts[i].kept);
        memcpy(codes + search_summary_at(chunks, first + i), &summary, sizeof summary);
    }
}

static void encode(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes)
{
    uint32_t dimension = space->dimension;
    double square = search_square(dimension, centre, GPUTOPK_FLOAT32);
    struct coder coder = {space, centre, square > 0 ? 1 / sqrt(square) : 0, UNSEEN * sqrt(dimension),
                          search_chunks(dimension)};

    uint32_t width = coder.chunks * SEARCH_CHUNK;
    uint32_t batch = width < BATCH_ELEMENTS ? BATCH_ELEMENTS / width : 1;
    _Alignas(SEARCH_LINE) float rows[SEARCH_MAX_DIMENSION];
    memset(rows, 0, batch * width * sizeof *rows);
    struct draft drafts[BATCH_ELEMENTS / SEARCH_CHUNK];
    for (uint32_t i = 0; i < batch; i++) {
        drafts[i] = (struct draft){.row = rows + i * width, .stretch = 1};
    }
    for (uint32_t row = (uint32_t)first, end = (uint32_t)(first + count); row < end; row += batch) {
        encode_batch(&coder, drafts, vectors, row, end - row < batch ? end - row : batch, codes);
    }
}

#endif
