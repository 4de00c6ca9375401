/* The codes of stored rows. The names are those of the proof in bound.h. */
#include "kernels/search/bound.h"
#include "kernels/search/codes.h"

/* Few enough sums for any processor's registers, and enough to keep its adders busy. */
enum { LANES = 8 };

struct coder {
    const struct search_space *space;
    const float *centre;
    double inverse_length; /* of the centre; 0 if it is zero */
    uint32_t chunks;
};

static double total(const double *lanes)
{
    double sum = 0;
    for (size_t i = 0; i < LANES; i++) {
        sum += lanes[i];
    }
    return sum;
}

/* Finds a chunk of b, and of the centre, with zeros after the last dimension. */
SEARCH_SPECIALIZED void centre_chunk(const struct coder *coder, const void *row, uint32_t dtype,
                                     double stretch, size_t chunk, double *restrict b,
                                     double *restrict centre)
{
    size_t first = chunk * SEARCH_CHUNK;
    size_t left = coder->space->dimension - first;
    size_t length = left < SEARCH_CHUNK ? left : SEARCH_CHUNK;
    for (size_t j = 0; j < length; j++) {
        centre[j] = coder->centre[first + j];
        b[j] = stretch * search_element(row, dtype, first + j) - centre[j];
    }
    for (size_t j = length; j < SEARCH_CHUNK; j++) {
        b[j] = centre[j] = 0;
    }
}

SEARCH_SPECIALIZED struct search_summary encode_row(const struct coder *coder, const void *row,
                                                    uint32_t dtype, int8_t *codes)
{
    const struct search_space *space = coder->space;
    bool is_l2 = space->metric == GPUTOPK_L2;
    double stretch =
        space->metric == GPUTOPK_COSINE ? 1 / sqrt(search_square(space->dimension, row, dtype)) : 1;
    double b[SEARCH_CHUNK], centre[SEARCH_CHUNK];
    const double *partner = is_l2 ? b : centre;

    double sizes[LANES] = {0}, products[LANES] = {0};
    for (size_t chunk = 0; chunk < coder->chunks; chunk++) {
        centre_chunk(coder, row, dtype, stretch, chunk, b, centre);
        for (size_t j = 0; j < SEARCH_CHUNK; j += LANES) {
#pragma omp simd
            for (size_t i = 0; i < LANES; i++) {
                double size = fabs(b[j + i]);
                sizes[i] = sizes[i] > size ? sizes[i] : size;
                products[i] += b[j + i] * partner[j + i];
            }
        }
    }
    double greatest = 0;
    for (size_t i = 0; i < LANES; i++) {
        greatest = sizes[i] > greatest ? sizes[i] : greatest;
    }

    double scale = search_row_scale(greatest);
    double inverse = 1 / scale;
    double lost[LANES] = {0};
    int32_t kept = 0;
    for (size_t chunk = 0; chunk < coder->chunks; chunk++) {
        centre_chunk(coder, row, dtype, stretch, chunk, b, centre);
        int32_t rounded[SEARCH_CHUNK];
        for (size_t j = 0; j < SEARCH_CHUNK; j += LANES) {
#pragma omp simd
            for (size_t i = 0; i < LANES; i++) {
                double exact = b[j + i] * inverse;
                double code = search_nearest(exact);
                rounded[j + i] = (int32_t)code;
                lost[i] += (exact - code) * (exact - code);
            }
        }
        for (size_t j = 0; j < SEARCH_CHUNK; j++) {
            int16_t code = (int16_t)rounded[j];
            codes[chunk * SEARCH_CHUNK_STRIDE + j] = (int8_t)code;
            kept += code * code;
        }
    }
    double offset = total(products) * (is_l2 ? -0.5 : coder->inverse_length);
    return search_summarize(space, scale, offset, total(lost), kept);
}

SEARCH_SPECIALIZED void encode_rows(const struct search_space *space, const float *centre,
                                    const void *vectors, int64_t first, int64_t count, void *codes)
{
    double square = search_square(space->dimension, centre, GPUTOPK_FLOAT32);
    struct coder coder = {space, centre, square > 0 ? 1 / sqrt(square) : 0, search_chunks(space->dimension)};
    size_t row_size = space->dimension * search_element_size(space->dtype);
    for (uint32_t row = (uint32_t)first; row < first + count; row++) {
        const void *from = (const char *)vectors + row * row_size;
        int8_t *to = (int8_t *)codes + search_codes_at(coder.chunks, row);
        struct search_summary summary =
            space->dtype == GPUTOPK_FLOAT32   ? encode_row(&coder, from, GPUTOPK_FLOAT32, to)
            : space->dtype == GPUTOPK_FLOAT16 ? encode_row(&coder, from, GPUTOPK_FLOAT16, to)
                                              : encode_row(&coder, from, GPUTOPK_BFLOAT16, to);
        memcpy((char *)codes + search_summary_at(coder.chunks, row), &summary, sizeof summary);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void encode_rows_avx2(const struct search_space *space,
                                                             const float *centre, const void *vectors,
                                                             int64_t first, int64_t count, void *codes)
{
    encode_rows(space, centre, vectors, first, count, codes);
}
#endif

size_t search_granule_size(const struct search_space *space)
{
    return search_granule_bytes(search_chunks(space->dimension));
}

void search_encode(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        encode_rows_avx2(space, centre, vectors, first, count, codes);
        return;
    }
#endif
    encode_rows(space, centre, vectors, first, count, codes);
}
