/* The products of codes, for processors that multiply a quad of unsigned bytes by one of signed bytes in each
 * lane of a vector.
 *
 * A few queries are multiplied by the codes where they lie, and each row's lanes are then summed. For more,
 * it pays to transpose the granule into a *panel*, `uint8_t [quads][SEARCH_GRANULE][SEARCH_QUAD]`, in which
 * each row has a lane. Its codes are raised by 128, which a query's bias takes back.
 *
 * An instruction set's file first defines what isa_loops.h needs, and
 *
 *     vector                           LANES of int32_t
 *     FEW_QUERIES                      the most that go without a panel
 *     TILE_QUERIES, TILE_VECTORS       the sums that its registers hold
 *     PAIR_LIMIT                       see add_products()
 *     add_products(sums, rows, query)  with unsigned rows; no pair of the query's may sum beyond PAIR_LIMIT
 *     add_signed_products(...)         the same with signed rows, and no limit
 *     exchange(&a, &b, width)          swaps the odd runs of `width` lanes in a with the even ones in b */
#ifndef KERNELS_SEARCH_CPU_ISA_PRODUCTS_H
#define KERNELS_SEARCH_CPU_ISA_PRODUCTS_H

#include "kernels/search/cpu/isa_loops.h"

#include <stdlib.h>

#define UNROLLED _Pragma("GCC unroll 16")

enum {
    RAISE = 128,
    STEPS = LANES == 16 ? 4 : 3, /* of exchange(), with widths from 1 to half a vector */
    CHUNK_VECTORS = SEARCH_CHUNK / sizeof(vector),
    CHUNK_QUADS = SEARCH_CHUNK / SEARCH_QUAD,
    GRANULE_VECTORS = SEARCH_GRANULE / LANES,
    PAGE = 4096,
    WINDOW = SEARCH_GROUP * PAGE,
};

static void prepare_for_panel(struct search_probe *probe, uint32_t chunks)
{
    for (uint32_t quad = 0; quad < chunks * CHUNK_QUADS; quad++) {
        int8_t *codes = probe->codes + quad * SEARCH_QUAD;
        probe->bias -= RAISE * (codes[0] + codes[1] + codes[2] + codes[3]);
        if (abs(codes[0] + codes[1]) > PAIR_LIMIT || abs(codes[2] + codes[3]) > PAIR_LIMIT) {
            struct search_spill *spill = &probe->spills[probe->spill_count++];
            spill->quad = quad;
            for (size_t j = 0; j < SEARCH_QUAD; j++) {
                spill->codes[j] = (int8_t)(codes[j] / 2);
                codes[j] = (int8_t)(codes[j] - spill->codes[j]);
            }
        }
    }
}

static void prepare(struct search_probe *probes, int64_t count, uint32_t chunks)
{
    for (int64_t i = 0; count > FEW_QUERIES && i < count; i++) {
        prepare_for_panel(&probes[i], chunks);
    }
}

SEARCH_SPECIALIZED vector load(const void *from)
{
    vector loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

SEARCH_SPECIALIZED vector load_in_each_lane(const int8_t *quad)
{
    int32_t bits;
    memcpy(&bits, quad, sizeof bits);
    return (vector){0} + bits;
}

/* Stands for a row's line in the SEARCH_CHUNK_STRIDE bytes at `lines`, and fetches one of the next window.
 * The rows take a page of it each, since memory serves several pages at once faster than one after another.
 */
SEARCH_SPECIALIZED void prefetch(const int8_t *lines, uint32_t row)
{
    uintptr_t within = (uintptr_t)lines % WINDOW;
    uintptr_t first = (uintptr_t)lines - within + WINDOW + within / SEARCH_GROUP;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array */
    __builtin_prefetch((const void *)(first + row * PAGE));
}

SEARCH_SPECIALIZED void prefetch_for_summaries(const int8_t *granule, uint32_t chunks)
{
    for (uint32_t row = 0; row < SEARCH_GROUP; row++) {
        prefetch(granule + search_summary_at(chunks, 0), row);
    }
}

/* Loads a part of one of LANES rows, given where the first lies. `part` counts vectors. */
SEARCH_SPECIALIZED vector load_codes(const int8_t *rows, uint32_t chunks, uint32_t row, size_t part)
{
    const int8_t *lines = rows + (row / SEARCH_GROUP * chunks + part / CHUNK_VECTORS) * SEARCH_CHUNK_STRIDE;
    if (part % CHUNK_VECTORS == 0) {
        prefetch(lines, row % SEARCH_GROUP);
    }
    return load(lines + row % SEARCH_GROUP * SEARCH_CHUNK + part % CHUNK_VECTORS * sizeof(vector));
}

static void multiply_in_place(const int8_t *granule, uint32_t chunks, const int8_t *query, vector *products)
{
    for (uint32_t first = 0; first < SEARCH_GRANULE; first += LANES) {
        const int8_t *rows = granule + search_codes_at(chunks, first);
        vector sums[LANES] = {0};
        for (size_t part = 0; part < chunks * CHUNK_VECTORS; part++) {
            vector codes = load(query + part * sizeof codes);
            UNROLLED
            for (uint32_t row = 0; row < LANES; row++) {
                sums[row] = add_signed_products(sums[row], load_codes(rows, chunks, row, part), codes);
            }
        }
        UNROLLED
        for (int step = 0; step < STEPS; step++) {
            UNROLLED
            for (int row = 0; row < LANES; row += 2 << step) {
                exchange(&sums[row], &sums[row + (1 << step)], 1 << step);
                sums[row] += sums[row + (1 << step)];
            }
        }
        products[first / LANES] = sums[0];
    }
}

static void fill_panel(const int8_t *granule, uint32_t chunks, vector *panel)
{
    for (uint32_t first = 0; first < SEARCH_GRANULE; first += LANES) {
        const int8_t *rows = granule + search_codes_at(chunks, first);
        for (size_t part = 0; part < chunks * CHUNK_VECTORS; part++) {
            vector square[LANES];
            UNROLLED
            for (uint32_t row = 0; row < LANES; row++) {
                square[row] = load_codes(rows, chunks, row, part) ^ (int32_t)(RAISE * 0x01010101U);
            }
            UNROLLED
            for (int step = 0; step < STEPS; step++) {
                UNROLLED
                for (int row = 0; row < LANES; row++) {
                    if (!(row >> step & 1)) {
                        exchange(&square[row], &square[row + (1 << step)], 1 << step);
                    }
                }
            }
            UNROLLED
            for (size_t quad = 0; quad < LANES; quad++) {
                panel[(part * LANES + quad) * GRANULE_VECTORS + first / LANES] = square[quad];
            }
        }
    }
}

/* The hot loop. `panel` and `products` point at the first of its vectors. */
static __attribute__((noinline)) void multiply_tile(const vector *panel, uint32_t chunks,
                                                    const struct search_probe *const *probes,
                                                    vector *products)
{
    vector sums[TILE_QUERIES][TILE_VECTORS];
    UNROLLED
    for (size_t i = 0; i < TILE_QUERIES; i++) {
        UNROLLED
        for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] = (vector){0} + probes[i]->bias;
        }
    }
    size_t quad = 0;
    do {
        UNROLLED
        for (size_t i = 0; i < TILE_QUERIES; i++) {
            vector codes = load_in_each_lane(probes[i]->codes + quad * SEARCH_QUAD);
            UNROLLED
            for (size_t j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = add_products(sums[i][j], panel[quad * GRANULE_VECTORS + j], codes);
            }
        }
    } while (++quad < chunks * CHUNK_QUADS);
    UNROLLED
    for (size_t i = 0; i < TILE_QUERIES; i++) {
        UNROLLED
        for (size_t j = 0; j < TILE_VECTORS; j++) {
            products[i * GRANULE_VECTORS + j] = sums[i][j];
        }
    }
}

SEARCH_SPECIALIZED void add_spills(const vector *restrict panel, const struct search_probe *probe,
                                   vector *restrict products)
{
    for (uint32_t i = 0; i < probe->spill_count; i++) {
        vector codes = load_in_each_lane(probe->spills[i].codes);
        const vector *rows = panel + probe->spills[i].quad * GRANULE_VECTORS;
        UNROLLED
        for (size_t j = 0; j < GRANULE_VECTORS; j++) {
            products[j] = add_products(products[j], rows[j], codes);
        }
    }
}

static int64_t sift_in_place(const struct search_sieve *sieve, const int8_t *granule)
{
    vector products[FEW_QUERIES][GRANULE_VECTORS];
    for (int64_t query = 0; query < sieve->query_count; query++) {
        multiply_in_place(granule, sieve->chunks, sieve->probes[query].codes, products[query]);
    }
    struct terms terms;
    read_terms(granule, sieve->chunks, &terms);
    int64_t found = 0;
    for (int64_t query = 0; query < sieve->query_count; query++) {
        found += find_hits(sieve, query, &terms, (const int32_t *)products[query], &sieve->hits[found]);
    }
    return found;
}

static int64_t sift_by_panel(const struct search_sieve *sieve, const int8_t *granule)
{
    vector *panel = sieve->panel;
    fill_panel(granule, sieve->chunks, panel);
    struct terms terms;
    read_terms(granule, sieve->chunks, &terms);
    int64_t found = 0;
    for (int64_t first = 0; first < sieve->query_count; first += TILE_QUERIES) {
        int64_t left = sieve->query_count - first;
        const struct search_probe *probes[TILE_QUERIES];
        for (int64_t i = 0; i < TILE_QUERIES; i++) {
            probes[i] = &sieve->probes[first + (i < left ? i : 0)];
        }
        vector products[TILE_QUERIES][GRANULE_VECTORS];
        for (size_t j = 0; j < GRANULE_VECTORS; j += TILE_VECTORS) {
            multiply_tile(panel + j, sieve->chunks, probes, (vector *)products + j);
        }
        for (int64_t i = 0; i < TILE_QUERIES && i < left; i++) {
            add_spills(panel, probes[i], products[i]);
            found += find_hits(sieve, first + i, &terms, (const int32_t *)products[i], &sieve->hits[found]);
        }
    }
    return found;
}

static int64_t sift(const struct search_sieve *sieve, const int8_t *granule)
{
    prefetch_for_summaries(granule, sieve->chunks);
    return sieve->query_count > FEW_QUERIES ? sift_by_panel(sieve, granule) : sift_in_place(sieve, granule);
}

#endif
