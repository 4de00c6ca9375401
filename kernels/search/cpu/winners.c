/* Until they are closed, the winners are a heap with the worst on top. */
#include "kernels/search/cpu/winners.h"

struct heap {
    float *scores;
    int64_t *ids;
    int64_t count;
    uint32_t metric;
    bool prefers_larger_id;
};

static struct search_entrant heap_get(const struct heap *heap, int64_t place)
{
    return (struct search_entrant){heap->ids[place], heap->scores[place]};
}

static void heap_set(const struct heap *heap, int64_t place, struct search_entrant winner)
{
    heap->scores[place] = winner.score;
    heap->ids[place] = winner.id;
}

static bool is_better(const struct heap *heap, struct search_entrant one, struct search_entrant other)
{
    if (one.score == other.score) {
        return (one.id > other.id) == heap->prefers_larger_id;
    }
    return search_merit(heap->metric, one.score) > search_merit(heap->metric, other.score);
}

static void heap_add(struct heap *heap, struct search_entrant winner)
{
    int64_t place = heap->count++;
    for (; place && is_better(heap, heap_get(heap, (place - 1) / 2), winner); place = (place - 1) / 2) {
        heap_set(heap, place, heap_get(heap, (place - 1) / 2));
    }
    heap_set(heap, place, winner);
}

static void heap_replace_worst(const struct heap *heap, struct search_entrant winner)
{
    int64_t place = 0;
    for (int64_t child = 1; child < heap->count; place = child, child = 2 * child + 1) {
        child += child + 1 < heap->count && is_better(heap, heap_get(heap, child), heap_get(heap, child + 1));
        if (!is_better(heap, winner, heap_get(heap, child))) {
            break;
        }
        heap_set(heap, place, heap_get(heap, child));
    }
    heap_set(heap, place, winner);
}

static void heap_sort(struct heap heap)
{
    while (--heap.count > 0) {
        struct search_entrant worst = heap_get(&heap, 0);
        heap_replace_worst(&heap, heap_get(&heap, heap.count));
        heap_set(&heap, heap.count, worst);
    }
}

static struct heap heap_of(const struct search_winners *winners)
{
    const struct search_job *job = winners->job;
    const struct search_query *query = winners->query;
    return (struct heap){job->scores + query->at, job->ids + query->at, winners->outcome.count,
                         job->space.metric, query->prefers_larger_id};
}

void search_winners_open(struct search_winners *winners, const struct search_job *job, int64_t query,
                         int8_t *codes)
{
    const float *vector = job->vectors + query * job->space.dimension;
    *winners = (struct search_winners){
        .job = job,
        .query = &job->queries[query],
        .vector = vector,
        .square = search_square(job->space.dimension, vector, GPUTOPK_FLOAT32),
        .gauge = search_code_query(&job->space, job->centre, vector, codes),
    };
    winners->level = search_floor(job->space.metric, &winners->gauge, winners->query->threshold);
    pthread_mutex_init(&winners->lock, NULL);
}

float search_winners_admit(struct search_winners *winners, const struct search_entrant *entrants,
                           int64_t count)
{
    const struct search_query *query = winners->query;
    pthread_mutex_lock(&winners->lock);
    struct heap heap = heap_of(winners);
    for (int64_t i = 0; i < count; i++) {
        if (search_merit(heap.metric, entrants[i].score) < search_merit(heap.metric, query->threshold)) {
            continue;
        }
        if (heap.count < query->k) {
            heap_add(&heap, entrants[i]);
        } else if (is_better(&heap, entrants[i], heap_get(&heap, 0))) {
            heap_replace_worst(&heap, entrants[i]);
        }
    }
    winners->outcome = (struct search_outcome){heap.count, winners->outcome.scored + count};
    if (count && heap.count == query->k) {
        winners->level = search_floor(heap.metric, &winners->gauge, heap.scores[0]);
    }
    float level = winners->level;
    pthread_mutex_unlock(&winners->lock);
    return level;
}

struct search_outcome search_winners_close(struct search_winners *winners)
{
    heap_sort(heap_of(winners));
    pthread_mutex_destroy(&winners->lock);
    return winners->outcome;
}
