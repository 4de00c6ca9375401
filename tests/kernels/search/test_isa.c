/* Each instruction set's loops by themselves, for faults that would only slow a search, or seldom show. */
#include "kernels/search/codes.h"
#include "kernels/search/cpu/isa.h"
#include "tests/kernels/search/vectors.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* Half of the time these are all at an end of their range, where narrow sums would overflow. */
static void draw_codes(struct rng *rng, int8_t *codes, size_t count)
{
    int64_t kind = rng_between(rng, 0, 5);
    for (size_t j = 0; j < count; j++) {
        bool is_negative = kind == 2 ? rng_one_in(rng, 2) : kind;
        codes[j] = (int8_t)(kind > 2 ? rng_between(rng, -127, 127) : is_negative ? -127 : 127);
    }
}

/* With a scale of 1 and no weights, a ceiling is the product. A search would not notice one that is too high.
 */
static void check_products(const struct search_isa *isa, uint64_t seed, uint32_t chunks, int64_t queries)
{
    struct rng rng = {seed};
    size_t width = chunks * SEARCH_CHUNK;
    int8_t *granule = aligned_alloc(SEARCH_LINE, search_granule_bytes(chunks));
    draw_codes(&rng, granule, SEARCH_GRANULE * width);
    for (uint32_t row = 0; row < SEARCH_GRANULE; row++) {
        memcpy(granule + search_summary_at(chunks, row), &(struct search_summary){.scale = 0x3f80},
               sizeof(struct search_summary));
    }
    struct search_probe probes[SEARCH_MAX_QUERIES];
    float levels[SEARCH_MAX_QUERIES];
    int32_t(*products)[SEARCH_GRANULE] = oracle_allocate(queries, sizeof *products);
    for (int64_t i = 0; i < queries; i++) {
        probes[i] = (struct search_probe){.codes = malloc(width),
                                          .spills = calloc(width / SEARCH_QUAD, sizeof(struct search_spill))};
        draw_codes(&rng, probes[i].codes, width);
        for (uint32_t row = 0; row < SEARCH_GRANULE; row++) {
            const int8_t *codes = granule + search_codes_at(chunks, row);
            for (size_t j = 0; j < width; j++) {
                products[i][row] +=
                    codes[j / SEARCH_CHUNK * SEARCH_CHUNK_STRIDE + j % SEARCH_CHUNK] * probes[i].codes[j];
            }
        }
        levels[i] = (float)products[i][rng_between(&rng, 0, SEARCH_GRANULE - 1)];
    }

    struct search_hits *hits = aligned_alloc(SEARCH_LINE, (size_t)queries * sizeof *hits);
    void *panel = aligned_alloc(SEARCH_LINE, SEARCH_GRANULE * width);
    isa->prepare(probes, queries, chunks);
    cr_assert(isa->sift(&(struct search_sieve){probes, levels, hits, panel, queries, chunks}, granule) ==
              queries);
    for (int64_t i = 0; i < queries; i++) {
        bool is_right = hits[i].query == i;
        for (uint32_t row = 0; row < SEARCH_GRANULE; row++) {
            float product = (float)products[i][row];
            is_right &=
                hits[i].ceilings[row] == product && (hits[i].rows >> row & 1) == (product >= levels[i]);
        }
        cr_assert(is_right, "%s, seed %lu, query %ld of %ld", isa->name, seed, i, queries);
        free(probes[i].codes);
        free(probes[i].spills);
    }
    free(panel);
    free(hits);
    free(products);
    free(granule);
}

Test(isa, products_of_codes_are_exact)
{
    for (unsigned rank = 0; search_isa_at(rank); rank++) {
        for (uint64_t seed = 0; seed < 130; seed++) {
            uint32_t chunks = seed < 12 ? search_chunks(SEARCH_MAX_DIMENSION) : 1 + (uint32_t)seed % 7;
            check_products(search_isa_at(rank), seed, chunks, 1 + (int64_t)(seed % 13));
        }
    }
}

Test(isa, the_cut_leaves_few_more_than_were_wanted)
{
    enum { COUNT = 300 };
    for (unsigned rank = 0; search_isa_at(rank); rank++) {
        struct rng rng = {rank};
        for (int32_t wanted = 1; wanted <= COUNT + 1; wanted++) {
            float ceilings[COUNT] = {INFINITY, -INFINITY};
            for (size_t i = 2; i < COUNT; i++) {
                ceilings[i] = (float)ldexp(rng_normal(&rng), (int)rng_between(&rng, -100, 100));
            }
            float cut = search_isa_at(rank)->cut(ceilings, COUNT, wanted);
            int32_t reach = 0;
            for (size_t i = 0; i < COUNT; i++) {
                reach += ceilings[i] >= cut;
            }
            cr_assert(reach >= (wanted < COUNT ? wanted : COUNT) && reach <= wanted + wanted / 8);
        }
    }
}

enum { ROWS = 4, WIDEST = 3 * SEARCH_CHUNK };

struct stored {
    float vectors[ROWS * WIDEST];
    int8_t codes[SEARCH_GRANULE * (WIDEST + sizeof(struct search_summary))];
    int64_t bad_row;
};

static struct search_space any_space(struct rng *rng)
{
    return (struct search_space){(uint32_t)rng_between(rng, 1, WIDEST),
                                 (uint32_t)rng_between(rng, GPUTOPK_DOT, GPUTOPK_L2),
                                 (uint32_t)rng_between(rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT32)};
}

static struct vectors any_source(struct rng *rng)
{
    return (struct vectors){(enum vectors_kind)rng_between(rng, VECTORS_ANY + 1, VECTORS_KINDS - 1),
                            rng_next(rng)};
}

Test(isa, all_store_the_same_bytes)
{
    struct rng rng = {1};
    for (int trial = 0; trial < 1000; trial++) {
        struct search_space space = any_space(&rng), given = space;
        given.dtype = (uint32_t)rng_between(&rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT64);
        double from[ROWS * WIDEST];
        vectors_draw(any_source(&rng), &rng, &given, ROWS, from);
        float centre[WIDEST];
        vectors_draw(any_source(&rng), &rng,
                     &(struct search_space){space.dimension, GPUTOPK_DOT, GPUTOPK_FLOAT32}, 1, centre);

        struct stored first;
        for (unsigned rank = 0; search_isa_at(rank); rank++) {
            const struct search_isa *isa = search_isa_at(rank);
            struct stored stored = {0};
            stored.bad_row = isa->import(&space, from, given.dtype, ROWS, stored.vectors);
            isa->encode(&space, centre, stored.vectors, 0, stored.bad_row < 0 ? ROWS : stored.bad_row,
                        stored.codes);
            first = rank ? first : stored;
            cr_assert_arr_eq(&stored, &first, sizeof stored, "%s, trial %d", isa->name, trial);
        }
    }
}

Test(isa, a_summary_covers_what_its_codes_lost_and_little_more)
{
    struct rng rng = {2};
    for (int trial = 0; trial < 5000; trial++) {
        struct search_space space = {(uint32_t)rng_between(&rng, 1, SEARCH_CHUNK), GPUTOPK_DOT,
                                     GPUTOPK_FLOAT32};
        float row[SEARCH_CHUNK], centre[SEARCH_CHUNK];
        vectors_draw(any_source(&rng), &rng, &space, 1, row);
        vectors_draw(any_source(&rng), &rng, &space, 1, centre);
        struct stored stored;
        search_encode(&space, centre, row, 0, 1, stored.codes);
        struct search_summary summary;
        memcpy(&summary, stored.codes + search_summary_at(1, 0), sizeof summary);

        double scale = search_float_of_bits((uint32_t)summary.scale << 16), lost = 0;
        for (size_t j = 0; j < space.dimension; j++) {
            lost += pow(((double)row[j] - centre[j]) / scale - stored.codes[j], 2);
        }
        double steps = sqrt(lost / space.dimension) / SEARCH_ERROR_STEP;
        cr_assert(isinf(scale) || (summary.error >= steps && summary.error < steps + 3), "trial %d", trial);
    }
}
