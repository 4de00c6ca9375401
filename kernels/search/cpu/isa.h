/* The loops that are compiled once for each instruction set. All versions give the same results. */
#ifndef KERNELS_SEARCH_CPU_ISA_H
#define KERNELS_SEARCH_CPU_ISA_H

#include "kernels/search/bound.h"

enum {
    SEARCH_LINE = 64, /* bytes that the cache fetches together */
    SEARCH_QUAD = 4,  /* codes that one lane of a vector multiplies at a time */
};

/* A part of a quad of a query's codes, which is multiplied apart from the rest. */
struct search_spill {
    uint32_t quad;
    int8_t codes[SEARCH_QUAD];
};

/* A query as the scan sees it. */
struct search_probe {
    int8_t *codes;
    struct search_spill *spills; /* with room for one for each quad */
    struct search_weights weights;
    uint32_t spill_count;
    int32_t bias; /* what its products start from */
};

/* The rows of a granule whose ceilings reach a query's level, as bits. */
struct search_hits {
    _Alignas(SEARCH_LINE) float ceilings[SEARCH_GRANULE];
    uint64_t rows;
    int64_t query;
};

/* What one thread sifts granules with. Its arrays start on lines. */
struct search_sieve {
    const struct search_probe *probes;
    const float *levels;
    struct search_hits *hits; /* with room for each query */
    void *panel;              /* with room for a granule's codes */
    int64_t query_count;
    uint32_t chunks;
};

struct search_isa {
    const char *name;

    /* Finishes a job's probes, which come with their weights and plain codes. */
    void (*prepare)(struct search_probe *probes, int64_t count, uint32_t chunks);

    /* Reads a whole granule. Writes the hits of each query that has any, and returns how many those are. */
    int64_t (*sift)(const struct search_sieve *sieve, const int8_t *granule);

    /* Returns a value that `wanted` or more of the ceilings reach and, ties aside, few more. */
    float (*cut)(const float *ceilings, int32_t count, int32_t wanted);

    /* search_score(), search_import() and search_encode() */
    float (*score)(const struct search_space *space, const float *query, double query_square,
                   const void *row);
    int64_t (*import)(const struct search_space *space, const void *from, uint32_t from_dtype, int64_t count,
                      void *to);
    void (*encode)(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes);
};

/* The versions that this processor can run, from the best at 0. After the last comes NULL. */
const struct search_isa *search_isa_at(unsigned rank);

extern const struct search_isa search_isa_portable, search_isa_avx2, search_isa_avx512; /* for isa.c */

#endif
