/* From the winners of a scan's parts to its searches' matches. */
#include "server/ops/search/scan.h"

#include "server/base/sizes.h"

/* A collection has at most two centres. */
enum { MAX_PARTS = 2 * (ENGINE_MAX_GPUS + 1) };

/* What is left of one part's winners for one query. */
struct winners {
    const float *scores;
    const int64_t *ids;
    int64_t count;
};

static bool is_better(const struct scan *scan, const struct search_query *query, const struct winners *one,
                      const struct winners *other)
{
    if (*one->scores == *other->scores) {
        return (*one->ids > *other->ids) == query->prefers_larger_id;
    }
    return (*one->scores < *other->scores) == (scan->job.space.metric == GPUTOPK_L2);
}

/* `lists` are not empty. Returns how many it has written. */
static int64_t merge(const struct scan *scan, const struct search_query *query, struct winners *lists,
                     size_t list_count, float *scores, int64_t *ids)
{
    int64_t count = 0;
    for (; list_count > 1 && count < query->k; count++) {
        struct winners *best = lists;
        for (struct winners *list = lists + 1; list < lists + list_count; list++) {
            best = is_better(scan, query, list, best) ? list : best;
        }
        scores[count] = *best->scores++;
        ids[count] = *best->ids++;
        if (--best->count == 0) {
            *best = lists[--list_count];
        }
    }
    int64_t rest = list_count ? count_min(lists->count, query->k - count) : 0;
    if (rest) {
        memcpy(scores + count, lists->scores, (size_t)rest * sizeof *scores);
        memcpy(ids + count, lists->ids, (size_t)rest * sizeof *ids);
    }
    return count + rest;
}

/* Returns its count. */
static int64_t scatter_query(struct scan *scan, int64_t index, float *scores, int64_t *ids)
{
    const struct search_query *query = &scan->parts->work.job.queries[index];
    struct winners lists[MAX_PARTS];
    size_t list_count = 0;
    for (size_t i = 0; i < scan->part_count; i++) {
        const struct search_job *job = &scan->parts[i].work.job;
        struct search_outcome outcome = job->outcomes[index];
        if (outcome.count == SEARCH_GAVE_UP) {
            return SEARCH_GAVE_UP;
        }
        scan->scored += (uint64_t)outcome.scored;
        if (outcome.count) {
            lists[list_count++] =
                (struct winners){job->scores + query->at, job->ids + query->at, outcome.count};
        }
    }
    int64_t count = merge(scan, query, lists, list_count, scores, ids);
    for (int64_t place = count; place < query->k; place++) {
        scores[place] = scan_worst_score(scan);
        ids[place] = -1;
    }
    return count;
}

void scan_scatter(struct scan *scan)
{
    for (int64_t i = 0; i < scan->job.query_count; i++) {
        struct matches *matches = scan->queries[i].search->matches;
        int64_t number = scan->queries[i].number, first = number * matches->width;
        matches->counts[number] = scatter_query(scan, i, matches->scores + first, matches->ids + first);
    }
}
