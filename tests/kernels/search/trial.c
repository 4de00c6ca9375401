#include "tests/kernels/search/trial.h"

#include "kernels/search/codes.h"
#include "tests/kernels/search/oracle.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION = 1000, MOST_RULES = 3, LONGEST_LIST = 40 };

static void *allocate_rubbish(struct rng *rng, size_t size)
{
    size_t whole = size / 256 * 256 + 256;
    uint64_t *words = aligned_alloc(256, whole);
    cr_assert_not_null(words);
    for (size_t i = 0; i < whole / sizeof *words; i++) {
        words[i] = rng_next(rng);
    }
    return words;
}

static size_t row_size(const struct search_space *space)
{
    return space->dimension * gputopk_dtype_size(space->dtype);
}

static int64_t given_or(int64_t given, int64_t drawn)
{
    return given ? given : drawn;
}

static struct trial_spec complete(struct trial_spec spec, struct rng *rng)
{
    spec.space.dimension = (uint32_t)given_or(spec.space.dimension, 1 + rng_size(rng, 400));
    spec.space.metric = (uint32_t)given_or(spec.space.metric, rng_between(rng, GPUTOPK_DOT, GPUTOPK_L2));
    spec.space.dtype =
        (uint32_t)given_or(spec.space.dtype, rng_between(rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT32));
    spec.kind = (enum vectors_kind)given_or(spec.kind, rng_between(rng, VECTORS_ANY + 1, VECTORS_KINDS - 1));
    spec.rows =
        given_or(spec.rows, rng_one_in(rng, 4) ? 1 + rng_size(rng, 200) : rng_between(rng, 200, 2000));
    spec.segments = given_or(spec.segments, 1 + rng_size(rng, 12));
    spec.queries = given_or(spec.queries, 1 + rng_size(rng, 20));
    return spec;
}

/* Distinct for each number, and in no order. */
static int64_t id_of(int64_t number)
{
    return (int64_t)((uint64_t)number * 0x9e3779b97f4a7c15 & INT64_MAX);
}

static struct search_segment make_segment(const struct trial *trial, struct rng *rng, int64_t first,
                                          int64_t rows)
{
    const struct search_space *space = &trial->spec.space;
    int64_t granules = (rows - 1) / SEARCH_GRANULE + 1 + rng_one_in(rng, 3);
    int64_t capacity = granules * SEARCH_GRANULE;
    void *vectors = allocate_rubbish(rng, (size_t)capacity * row_size(space));
    int64_t *columns = allocate_rubbish(rng, (size_t)capacity * TRIAL_COLUMNS * sizeof *columns);
    uint64_t *ends = allocate_rubbish(rng, (size_t)capacity * sizeof *ends);
    vectors_draw((struct vectors){trial->spec.kind, trial->seed}, rng, space, rows, vectors);
    int64_t rarity = trial->spec.is_plain ? INT64_MAX : 1 + rng_size(rng, 100);
    for (int64_t row = 0; row < rows; row++) {
        columns[row] = id_of(first + row);
        columns[capacity + row] = rng_between(rng, 0, 99);
        ends[row] = rng_one_in(rng, rarity) ? (uint64_t)(VERSION + rng_between(rng, -1, 1)) : SEARCH_NEVER;
    }
    void *codes = allocate_rubbish(rng, (size_t)granules * search_granule_size(space));
    return (struct search_segment){vectors, codes, columns, ends, rows, capacity};
}

static void make_segments(struct trial *trial, struct rng *rng)
{
    struct search_job *job = &trial->job;
    struct search_segment *segments = oracle_allocate(trial->spec.segments, sizeof *segments);
    for (int64_t first = 0, left = trial->spec.rows; left;) {
        int64_t to_come = trial->spec.segments - job->segment_count;
        int64_t rows = to_come == 1 ? left : 1 + rng_between(rng, 0, (left - 1) / to_come);
        segments[job->segment_count++] = make_segment(trial, rng, first, rows);
        job->granules += (rows - 1) / SEARCH_GRANULE + 1;
        first += rows;
        left -= rows;
    }
    job->segments = segments;
}

static const void *any_row(const struct search_job *job, struct rng *rng)
{
    const struct search_segment *segment = &job->segments[rng_between(rng, 0, job->segment_count - 1)];
    return (const char *)segment->vectors +
           (size_t)rng_between(rng, 0, segment->rows - 1) * row_size(&job->space);
}

static void encode(struct trial *trial, struct rng *rng)
{
    struct search_job *job = &trial->job;
    float *centre = oracle_allocate(job->space.dimension, sizeof *centre);
    if (trial->spec.is_plain || !rng_one_in(rng, 4)) {
        const void *sample[64];
        for (size_t i = 0; i < 64; i++) {
            sample[i] = any_row(job, rng);
        }
        search_find_centre(&job->space, sample, 64, centre);
    }
    for (int64_t i = 0; i < job->segment_count; i++) {
        const struct search_segment *segment = &job->segments[i];
        int64_t cut = rng_between(rng, 0, segment->rows);
        search_encode(&job->space, centre, segment->vectors, 0, cut, (void *)segment->codes);
        search_encode(&job->space, centre, segment->vectors, cut, segment->rows - cut,
                      (void *)segment->codes);
    }
    job->centre = centre;
}

static int compare_numbers(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

/* Of ids, which need not exist, or else of values of the first attribute. */
static struct search_list make_list(struct trial *trial, struct rng *rng, bool of_ids)
{
    int64_t *numbers = (int64_t *)trial->job.numbers + trial->job.number_count;
    int64_t most = of_ids ? trial->spec.rows : 99;
    int64_t wanted = 1 + rng_size(rng, LONGEST_LIST - 1);
    struct search_list list = {trial->job.number_count, 0};
    for (int64_t next = rng_size(rng, most); next <= most && list.count < wanted;
         next += 1 + rng_size(rng, 3)) {
        numbers[list.count++] = of_ids ? id_of(next) : next;
    }
    qsort(numbers, (size_t)list.count, sizeof *numbers, compare_numbers);
    trial->job.number_count += list.count;
    return list;
}

static struct search_rule make_rule(struct trial *trial, struct rng *rng)
{
    struct search_rule rule = {rng_between(rng, 0, TRIAL_COLUMNS - 1), INT64_MIN, INT64_MAX, {0, 0}};
    if (rule.column < 2 && rng_one_in(rng, 3)) {
        rule.among = make_list(trial, rng, rule.column == 0);
    } else if (rule.column == 1) {
        rule.min = rng_size(rng, 99);
        rule.max = 99 - rng_size(rng, 99);
    } else {
        rule.max = (int64_t)(rng_next(rng) >> 1);
    }
    return rule;
}

static void make_filters(struct trial *trial, struct rng *rng)
{
    struct search_job *job = &trial->job;
    job->filter_count = trial->spec.is_plain ? 0 : rng_size(rng, job->query_count);
    struct search_filter *filters = oracle_allocate(job->filter_count, sizeof *filters);
    struct search_rule *rules = oracle_allocate(job->filter_count * MOST_RULES, sizeof *rules);
    job->numbers =
        oracle_allocate((job->filter_count * MOST_RULES + job->query_count) * LONGEST_LIST, sizeof(int64_t));
    for (int64_t i = 0; i < job->filter_count; i++) {
        filters[i] =
            (struct search_filter){(int32_t)job->rule_count, (int32_t)rng_between(rng, 0, MOST_RULES)};
        for (int32_t j = 0; j < filters[i].count; j++) {
            rules[job->rule_count++] = make_rule(trial, rng);
        }
    }
    job->filters = filters;
    job->rules = rules;
}

static void make_queries(struct trial *trial, struct rng *rng)
{
    struct search_job *job = &trial->job;
    const struct trial_spec *spec = &trial->spec;
    struct search_space as_floats = {job->space.dimension, job->space.metric, GPUTOPK_FLOAT32};
    float *vectors = oracle_allocate(job->query_count * job->space.dimension, sizeof *vectors);
    struct search_query *queries = oracle_allocate(job->query_count, sizeof *queries);
    bool all_are_filtered = rng_one_in(rng, 2);
    for (int64_t i = 0; i < job->query_count; i++) {
        float *vector = vectors + i * job->space.dimension;
        struct vectors source = {spec->kind, trial->seed};
        if (!spec->is_plain && rng_one_in(rng, 4)) {
            source = (struct vectors){(enum vectors_kind)rng_between(rng, VECTORS_ANY + 1, VECTORS_KINDS - 1),
                                      rng_next(rng)};
        }
        vectors_draw(source, rng, &as_floats, 1, vector);

        struct search_query *query = &queries[i];
        query->k = given_or(spec->k, 1 + rng_size(rng, rng_one_in(rng, 8) ? SEARCH_MAX_SCAN_K - 1 : 100));
        query->at = job->total_k;
        query->threshold = job->space.metric == GPUTOPK_L2 ? INFINITY : -INFINITY;
        query->filter =
            (int32_t)rng_between(rng, job->filter_count && all_are_filtered ? 0 : -1, job->filter_count - 1);
        query->prefers_larger_id = rng_one_in(rng, 2);
        if (!spec->is_plain && rng_one_in(rng, 3)) {
            query->excluded = make_list(trial, rng, true);
        }
        if (!spec->is_plain && rng_one_in(rng, 4)) {
            query->threshold =
                rng_one_in(rng, 8) ? -query->threshold : oracle_score(&job->space, vector, any_row(job, rng));
        }
        job->total_k += query->k;
        job->greatest_k = query->k > job->greatest_k ? query->k : job->greatest_k;
    }
    job->vectors = vectors;
    job->queries = queries;
}

static void allocate_result(struct search_job *job, struct rng *rng)
{
    job->ids = allocate_rubbish(rng, (size_t)job->total_k * sizeof *job->ids);
    job->scores = allocate_rubbish(rng, (size_t)job->total_k * sizeof *job->scores);
    job->outcomes = allocate_rubbish(rng, (size_t)job->query_count * sizeof *job->outcomes);
}

void trial_make(struct trial *trial, uint64_t seed, struct trial_spec spec)
{
    struct rng rng = {seed};
    *trial = (struct trial){.seed = seed, .spec = complete(spec, &rng)};
    trial->job = (struct search_job){
        .space = trial->spec.space, .version = VERSION, .query_count = trial->spec.queries};
    make_segments(trial, &rng);
    encode(trial, &rng);
    make_filters(trial, &rng);
    make_queries(trial, &rng);
    trial->expected = trial->job;
    allocate_result(&trial->job, &rng);
    allocate_result(&trial->expected, &rng);
    oracle_search(&trial->expected);
}

void trial_free(struct trial *trial)
{
    const struct search_job *job = &trial->job, *expected = &trial->expected;
    for (int64_t i = 0; i < job->segment_count; i++) {
        free((void *)job->segments[i].vectors);
        free((void *)job->segments[i].codes);
        free((void *)job->segments[i].columns);
        free((void *)job->segments[i].ends);
    }
    const void *arrays[] = {job->segments, job->centre,      job->vectors,      job->queries, job->filters,
                            job->rules,    job->numbers,     job->ids,          job->scores,  job->outcomes,
                            expected->ids, expected->scores, expected->outcomes};
    for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++) {
        free((void *)arrays[i]);
    }
}

static uint32_t bits_of(float score)
{
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    return bits;
}

void trial_check_query(const struct trial *trial, int64_t query)
{
    const struct search_job *job = &trial->job, *expected = &trial->expected;
    int64_t count = expected->outcomes[query].count;
    int64_t at = job->queries[query].at;
    int64_t right = 0;
    while (right < count && job->ids[at + right] == expected->ids[at + right] &&
           bits_of(job->scores[at + right]) == bits_of(expected->scores[at + right])) {
        right++;
    }
    cr_assert(job->outcomes[query].count == count && right == count && job->outcomes[query].scored >= count,
              "seed %lu, kind %d, metric %u, dtype %u, %ld x %u, query %ld of %ld, k %ld: count %ld for %ld, "
              "%ld scored, "
              "and the first %ld are right",
              trial->seed, trial->spec.kind, job->space.metric, job->space.dtype, trial->spec.rows,
              job->space.dimension, query, job->query_count, job->queries[query].k,
              job->outcomes[query].count, count, job->outcomes[query].scored, right);
}

void trial_check(const struct trial *trial)
{
    for (int64_t query = 0; query < trial->job.query_count; query++) {
        trial_check_query(trial, query);
    }
}
