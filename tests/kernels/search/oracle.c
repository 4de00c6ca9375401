#include "tests/kernels/search/oracle.h"

#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <math.h>
#include <stdlib.h>

static void widen(const struct search_space *space, const void *row, float *to)
{
    for (uint32_t j = 0; j < space->dimension; j++) {
        to[j] = space->dtype == GPUTOPK_FLOAT32 ? ((const float *)row)[j]
                                                : (float)element_value(element_load(row, j, 2), space->dtype);
    }
}

static double sum(uint32_t dimension, const float *q, const float *x, bool of_distances)
{
    double partial[32] = {0};
    for (uint32_t j = 0; j < dimension; j++) {
        double difference = (double)q[j] - x[j];
        volatile double term = of_distances ? difference * difference : (double)q[j] * x[j]; /* never fused */
        partial[j % 32] += term;
    }
    for (int step = 16; step >= 1; step /= 2) {
        for (int i = 0; i < step; i++) {
            partial[i] += partial[i + step];
        }
    }
    return partial[0];
}

static float score_widened(const struct search_space *space, const float *q, const float *x)
{
    uint32_t d = space->dimension;
    double score = sum(d, q, x, space->metric == GPUTOPK_L2);
    if (space->metric == GPUTOPK_COSINE) {
        score /= sqrt(sum(d, q, q, false) * sum(d, x, x, false));
    }
    return (float)score;
}

float oracle_score(const struct search_space *space, const float *query, const void *row)
{
    float x[SEARCH_MAX_DIMENSION];
    widen(space, row, x);
    return score_widened(space, query, x);
}

static bool is_listed(const struct search_job *job, struct search_list list, int64_t value)
{
    for (int64_t i = 0; i < list.count; i++) {
        if (job->numbers[list.first + i] == value) {
            return true;
        }
    }
    return false;
}

static bool may_win(const struct search_job *job, const struct search_query *query,
                    const struct search_segment *segment, int64_t row)
{
    bool may = job->version < segment->ends[row] && !is_listed(job, query->excluded, segment->columns[row]);
    for (int i = 0; may && query->filter >= 0 && i < job->filters[query->filter].count; i++) {
        struct search_rule rule = job->rules[job->filters[query->filter].first + i];
        int64_t value = segment->columns[rule.column * segment->capacity + row];
        may = rule.min <= value && value <= rule.max &&
              (rule.among.count == 0 || is_listed(job, rule.among, value));
    }
    return may;
}

/* Both keys are least for the best. */
struct entry {
    float first_key, score;
    int64_t second_key, id;
};

static int compare(const void *one, const void *other)
{
    const struct entry *a = one, *b = other;
    if (a->first_key != b->first_key) {
        return a->first_key < b->first_key ? -1 : 1;
    }
    return (a->second_key > b->second_key) - (a->second_key < b->second_key);
}

void oracle_search(const struct search_job *job)
{
    const struct search_space *space = &job->space;
    int64_t room = job->granules * SEARCH_GRANULE;
    float *rows = oracle_allocate(room * space->dimension, sizeof *rows);
    struct entry *entries = oracle_allocate(room, sizeof *entries);
    float sign = space->metric == GPUTOPK_L2 ? 1 : -1;
    for (int64_t q = 0; q < job->query_count; q++) {
        const struct search_query *query = &job->queries[q];
        int64_t count = 0;
        float *x = rows;
        for (const struct search_segment *segment = job->segments;
             segment < job->segments + job->segment_count; segment++) {
            for (int64_t row = 0; row < segment->rows; row++, x += space->dimension) {
                if (q == 0) {
                    widen(space,
                          (const char *)segment->vectors +
                              (size_t)row * space->dimension * gputopk_dtype_size(space->dtype),
                          x);
                }
                if (may_win(job, query, segment, row)) {
                    float score = score_widened(space, job->vectors + q * space->dimension, x);
                    int64_t id = segment->columns[row];
                    entries[count] =
                        (struct entry){sign * score, score, query->prefers_larger_id ? -id : id, id};
                    count += sign * score <= sign * query->threshold;
                }
            }
        }
        qsort(entries, (size_t)count, sizeof *entries, compare);
        job->outcomes[q].count = count < query->k ? count : query->k;
        for (int64_t i = 0; i < job->outcomes[q].count; i++) {
            job->ids[query->at + i] = entries[i].id;
            job->scores[query->at + i] = entries[i].score;
        }
    }
    free(entries);
    free(rows);
}
