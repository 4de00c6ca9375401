/* The loops that compilers vectorise by themselves. An instruction set's file first defines
 *
 *     uint64_t reaching(const float *ceilings, float level)    a bit for each of a granule's that does */
#ifndef KERNELS_SEARCH_CPU_ISA_LOOPS_H
#define KERNELS_SEARCH_CPU_ISA_LOOPS_H

#include "kernels/search/cpu/isa_encode.h"
#include "kernels/search/cpu/isa_import.h"

/* The search_terms of a granule's rows. */
struct terms {
    _Alignas(SEARCH_LINE) float scale[SEARCH_GRANULE];
    float error[SEARCH_GRANULE];
    float norm[SEARCH_GRANULE];
    float offset[SEARCH_GRANULE];
};

static void read_terms(const int8_t *restrict granule, uint32_t chunks, struct terms *restrict terms)
{
    const struct search_summary *summaries = (const void *)(granule + search_summary_at(chunks, 0));
    for (size_t row = 0; row < SEARCH_GRANULE; row++) {
        struct search_terms of_row = search_terms_of(summaries[row]);
        terms->scale[row] = of_row.scale;
        terms->error[row] = of_row.error;
        terms->norm[row] = of_row.norm;
        terms->offset[row] = of_row.offset;
    }
}

/* Writes a query's hits, given its products with a granule's rows. Returns whether it has any. */
SEARCH_SPECIALIZED bool find_hits(const struct search_sieve *sieve, int64_t query,
                                  const struct terms *restrict terms, const int32_t *restrict products,
                                  struct search_hits *restrict hits)
{
    struct search_weights weights = sieve->probes[query].weights;
#pragma omp simd
    for (size_t row = 0; row < SEARCH_GRANULE; row++) {
        hits->ceilings[row] = search_ceiling(
            weights,
            (struct search_terms){terms->scale[row], terms->error[row], terms->norm[row], terms->offset[row]},
            products[row]);
    }
    hits->query = query;
    hits->rows = reaching(hits->ceilings, sieve->levels[query]);
    return hits->rows != 0;
}

/* Turns a float's bits into an integer of the same order, and back. */
static inline int32_t ordered(uint32_t bits)
{
    return (int32_t)(bits >> 31 ? bits ^ INT32_MAX : bits);
}

static float cut(const float *ceilings, int32_t count, int32_t wanted)
{
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int32_t i = 0; i < count; i++) {
        int32_t key = ordered(search_bits_of_float(ceilings[i]));
        low = key < low ? key : low;
        high = key > high ? key : high;
    }
    /* `reach` of them reach `low`, and too few lie above `high`. */
    for (int32_t reach = count; reach > wanted + wanted / 8 && low < high;) {
        int32_t middle = (int32_t)(high - ((int64_t)high - low) / 2);
        int32_t found = 0;
        for (int32_t i = 0; i < count; i++) {
            found += ordered(search_bits_of_float(ceilings[i])) >= middle;
        }
        if (found >= wanted) {
            low = middle;
            reach = found;
        } else {
            high = middle - 1;
        }
    }
    return search_float_of_bits((uint32_t)ordered((uint32_t)low));
}

#endif
