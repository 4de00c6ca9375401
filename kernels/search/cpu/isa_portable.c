/* The loops in plain C, for whatever vectors the compiler's target has. */
#include "kernels/search/cpu/isa.h"

static uint64_t reaching(const float *ceilings, float level)
{
    int32_t any = 0;
    for (size_t row = 0; row < SEARCH_GRANULE; row++) {
        any |= ceilings[row] >= level;
    }
    uint64_t rows = 0;
    for (size_t row = 0; any && row < SEARCH_GRANULE; row++) {
        rows |= (uint64_t)(ceilings[row] >= level) << row;
    }
    return rows;
}

#include "kernels/search/cpu/isa_loops.h"

static void prepare(struct search_probe *probes, int64_t count, uint32_t chunks)
{
    (void)probes, (void)count, (void)chunks;
}

/* Most processors multiply pairs of 16-bit numbers and add them in one step, which compilers know. */
static void multiply(const int8_t *granule, uint32_t chunks, const int8_t *query, int32_t *products)
{
    memset(products, 0, SEARCH_GRANULE * sizeof *products);
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        int16_t wide[SEARCH_CHUNK];
        for (size_t j = 0; j < SEARCH_CHUNK; j++) {
            wide[j] = (int16_t)query[chunk * SEARCH_CHUNK + j];
        }
        for (uint32_t row = 0; row < SEARCH_GRANULE; row++) {
            const int8_t *codes = granule + search_codes_at(chunks, row) + chunk * SEARCH_CHUNK_STRIDE;
            int32_t sum = 0;
            for (size_t j = 0; j < SEARCH_CHUNK; j++) {
                sum += codes[j] * wide[j];
            }
            products[row] += sum;
        }
    }
}

static int64_t sift(const struct search_sieve *sieve, const int8_t *granule)
{
    struct terms terms;
    read_terms(granule, sieve->chunks, &terms);
    int64_t found = 0;
    for (int64_t query = 0; query < sieve->query_count; query++) {
        int32_t products[SEARCH_GRANULE];
        multiply(granule, sieve->chunks, sieve->probes[query].codes, products);
        found += find_hits(sieve, query, &terms, products, &sieve->hits[found]);
    }
    return found;
}

const struct search_isa search_isa_portable = {"portable", prepare, sift, cut, search_score, import, encode};
