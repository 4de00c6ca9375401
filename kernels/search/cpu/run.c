/* Search on the CPU. A query's places hold a heap of its best rows so far, with the worst on top. Once that
 * is full, only a row whose ceiling reaches the worst is scored exactly. */
#include "kernels/search/bound.h"
#include "kernels/search/eligible.h"

struct winner {
    float score;
    int64_t id;
};

struct heap {
    float *scores;
    int64_t *ids;
    int64_t count;
    uint32_t metric;
    bool prefers_larger_id;
};

static struct winner heap_get(const struct heap *heap, int64_t place)
{
    return (struct winner){heap->scores[place], heap->ids[place]};
}

static void heap_set(const struct heap *heap, int64_t place, struct winner winner)
{
    heap->scores[place] = winner.score;
    heap->ids[place] = winner.id;
}

static bool is_better(const struct heap *heap, struct winner one, struct winner other)
{
    if (one.score == other.score) {
        return (one.id > other.id) == heap->prefers_larger_id;
    }
    return search_merit(heap->metric, one.score) > search_merit(heap->metric, other.score);
}

static void heap_add(struct heap *heap, struct winner winner)
{
    int64_t place = heap->count++;
    for (; place && is_better(heap, heap_get(heap, (place - 1) / 2), winner); place = (place - 1) / 2) {
        heap_set(heap, place, heap_get(heap, (place - 1) / 2));
    }
    heap_set(heap, place, winner);
}

static void heap_replace_worst(const struct heap *heap, struct winner winner)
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
        struct winner worst = heap_get(&heap, 0);
        heap_replace_worst(&heap, heap_get(&heap, heap.count));
        heap_set(&heap, heap.count, worst);
    }
}

static float ceiling_of(const struct search_segment *segment, uint32_t row, uint32_t chunks,
                        const int8_t *query, struct search_weights weights)
{
    const int8_t *codes = (const int8_t *)segment->codes + search_codes_at(chunks, row);
    int32_t product = 0;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        for (size_t j = 0; j < SEARCH_CHUNK; j++) {
            product += codes[chunk * SEARCH_CHUNK_STRIDE + j] * query[chunk * SEARCH_CHUNK + j];
        }
    }
    struct search_summary summary;
    memcpy(&summary, (const char *)segment->codes + search_summary_at(chunks, row), sizeof summary);
    return search_ceiling(weights, search_terms_of(summary), product);
}

static bool is_eligible(const struct search_job *job, const struct search_query *query,
                        const struct search_segment *segment, int64_t row)
{
    return search_row_is_live(job, segment, row) &&
           (query->filter < 0 || search_filter_holds(job, job->filters[query->filter], segment, row)) &&
           !search_list_has(job->numbers, query->excluded, segment->columns[row]);
}

static struct search_outcome run_query(const struct search_job *job, const struct search_query *query,
                                       const float *vector)
{
    const struct search_space *space = &job->space;
    uint32_t chunks = search_chunks(space->dimension);
    size_t row_size = space->dimension * search_element_size(space->dtype);
    int8_t codes[SEARCH_MAX_DIMENSION];
    struct search_gauge gauge = search_code_query(space, job->centre, vector, codes);
    double square = search_square(space->dimension, vector, GPUTOPK_FLOAT32);

    struct heap heap = {job->scores + query->at, job->ids + query->at, 0, space->metric,
                        query->prefers_larger_id};
    float level = search_floor(space->metric, &gauge, query->threshold);
    int64_t scored = 0;
    for (int64_t i = 0; i < job->segment_count; i++) {
        const struct search_segment *segment = &job->segments[i];
        for (uint32_t row = 0; row < segment->rows; row++) {
            if (ceiling_of(segment, row, chunks, codes, gauge.weights) < level ||
                !is_eligible(job, query, segment, row)) {
                continue;
            }
            const void *stored = (const char *)segment->vectors + row * row_size;
            struct winner winner = {search_score(space, vector, square, stored), segment->columns[row]};
            scored++;
            if (search_merit(space->metric, winner.score) < search_merit(space->metric, query->threshold)) {
                continue;
            }
            if (heap.count < query->k) {
                heap_add(&heap, winner);
            } else if (is_better(&heap, winner, heap_get(&heap, 0))) {
                heap_replace_worst(&heap, winner);
            }
            if (heap.count == query->k) {
                level = search_floor(space->metric, &gauge, heap.scores[0]);
            }
        }
    }
    heap_sort(heap);
    return (struct search_outcome){heap.count, scored};
}

size_t search_cpu_working_size(const struct search_job *job, unsigned threads)
{
    (void)job, (void)threads;
    return 0;
}

gputopk_status search_run_cpu(const struct search_job *job, unsigned threads)
{
    (void)threads;
    for (int64_t i = 0; i < job->query_count; i++) {
        job->outcomes[i] = run_query(job, &job->queries[i], job->vectors + i * job->space.dimension);
    }
    return GPUTOPK_OK;
}
