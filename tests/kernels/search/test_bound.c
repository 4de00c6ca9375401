#include "kernels/search/bound.h"
#include "kernels/search/codes.h"
#include "tests/kernels/search/oracle.h"
#include "tests/kernels/search/vectors.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { ROWS = 8, QUERIES = 4 };

static struct vectors any_source(struct rng *rng)
{
    return (struct vectors){(enum vectors_kind)rng_between(rng, VECTORS_ANY + 1, VECTORS_KINDS - 1),
                            rng_next(rng)};
}

static float ceiling_of(const void *codes, uint32_t chunks, uint32_t row, const int8_t *query,
                        struct search_weights weights)
{
    const int8_t *first = (const int8_t *)codes + search_codes_at(chunks, row);
    int32_t product = 0;
    for (uint32_t j = 0; j < chunks * SEARCH_CHUNK; j++) {
        product += first[j / SEARCH_CHUNK * SEARCH_CHUNK_STRIDE + j % SEARCH_CHUNK] * query[j];
    }
    struct search_summary summary;
    memcpy(&summary, (const char *)codes + search_summary_at(chunks, row), sizeof summary);
    return search_ceiling(weights, search_terms_of(summary), product);
}

/* The rows, the centre and the queries are each of the same kind or of another. */
static void check_bound(uint64_t seed, uint32_t dimension)
{
    struct rng rng = {seed};
    struct search_space space = {dimension, (uint32_t)rng_between(&rng, GPUTOPK_DOT, GPUTOPK_L2),
                                 (uint32_t)rng_between(&rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT32)};
    struct search_space as_floats = {dimension, space.metric, GPUTOPK_FLOAT32};
    size_t row_size = dimension * gputopk_dtype_size(space.dtype);
    char *rows = oracle_allocate(ROWS, row_size);
    void *codes = oracle_allocate(1, search_granule_size(&space));
    float *centre = oracle_allocate(dimension, sizeof *centre);
    float *query = oracle_allocate(dimension, sizeof *query);

    struct vectors source = any_source(&rng);
    vectors_draw(source, &rng, &space, ROWS, rows);
    if (rng_one_in(&rng, 3)) {
        search_find_centre(&space, (const void *[]){rows, rows + row_size}, 2, centre);
    } else if (rng_one_in(&rng, 2)) {
        vectors_draw(rng_one_in(&rng, 2) ? source : any_source(&rng), &rng, &as_floats, 1, centre);
    }
    search_encode(&space, centre, rows, 0, ROWS, codes);

    for (int i = 0; i < QUERIES; i++) {
        vectors_draw(i % 2 ? source : any_source(&rng), &rng, &as_floats, 1, query);
        int8_t query_codes[SEARCH_MAX_DIMENSION];
        struct search_gauge gauge = search_code_query(&space, centre, query, query_codes);
        for (uint32_t row = 0; row < ROWS; row++) {
            float score = oracle_score(&space, query, rows + row * row_size);
            float ceiling = ceiling_of(codes, search_chunks(dimension), row, query_codes, gauge.weights);
            float level = search_floor(space.metric, &gauge, score);
            if (!(ceiling >= level)) {
                cr_assert_fail("seed %lu, dimension %u: score %a, floor %a, ceiling %a", seed, dimension,
                               score, level, ceiling);
            }
        }
    }
    free(query);
    free(centre);
    free(codes);
    free(rows);
}

Test(bound, a_rows_ceiling_reaches_the_floor_of_its_own_score)
{
    struct rng rng = {1};
    for (uint64_t seed = 0; seed < 40000; seed++) {
        check_bound(seed, (uint32_t)(1 + rng_size(&rng, 130)));
    }
}

Test(bound, it_holds_in_the_most_dimensions)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        check_bound(seed, SEARCH_MAX_DIMENSION - seed % 2);
    }
}

Test(bound, a_better_score_never_has_a_lower_floor)
{
    const float merits[] = {-INFINITY,    -FLT_MAX, -1e20F, -1,      -FLT_TRUE_MIN, 0,
                            FLT_TRUE_MIN, 1,        1e20F,  FLT_MAX, INFINITY};
    struct rng rng = {2};
    for (int trial = 0; trial < 3000; trial++) {
        struct search_space space = {5, (uint32_t)rng_between(&rng, GPUTOPK_DOT, GPUTOPK_L2),
                                     GPUTOPK_FLOAT32};
        float vectors[2][5];
        int8_t codes[SEARCH_CHUNK];
        vectors_draw(any_source(&rng), &rng, &space, 2, vectors);
        struct search_gauge gauge = search_code_query(&space, vectors[0], vectors[1], codes);
        float last = search_floor(space.metric, &gauge, search_merit(space.metric, merits[0]));
        bool rises = last == -INFINITY;
        for (size_t i = 1; i < sizeof merits / sizeof merits[0]; i++) {
            float level = search_floor(space.metric, &gauge, search_merit(space.metric, merits[i]));
            rises &= level >= last;
            last = level;
        }
        cr_assert(rises, "trial %d", trial);
    }
}
