#include "tests/engine/fake_search.h"

#include "kernels/search/codes.h"
#include "tests/engine/fake_memory.h"

#include <pthread.h>
#include <string.h>

enum { MAX_SEGMENTS = 4096, SCRATCH_PER_QUERY = 16 << 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void fake_search_lock(void)
{
    pthread_mutex_lock(&lock);
}

void fake_search_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

size_t fake_search_scratch_size(const struct search_job *job)
{
    fake_require(job->query_count >= 1 && job->query_count <= SEARCH_MAX_QUERIES,
                 "a job has 1 to 256 queries");
    fake_require(job->is_exhaustive || job->greatest_k <= SEARCH_MAX_SCAN_K, "a scan cannot have such a k");
    return (size_t)(job->query_count * SCRATCH_PER_QUERY + job->total_k * 16);
}

static struct search_segment reach(int gpu, const struct search_space *space, struct search_segment segment)
{
    size_t rows = (size_t)segment.capacity;
    fake_require(segment.rows >= 1 && segment.rows <= segment.capacity, "a segment has rows");
    segment.vectors =
        fake_memory_reach(gpu, segment.vectors, rows * space->dimension * gputopk_dtype_size(space->dtype));
    segment.codes = fake_memory_find(gpu, segment.codes, rows / SEARCH_GRANULE * search_granule_size(space));
    segment.columns = fake_memory_find(gpu, segment.columns, rows * sizeof *segment.columns);
    segment.ends = fake_memory_find(gpu, segment.ends, rows * sizeof *segment.ends);
    return segment;
}

void fake_search_run(int gpu, const struct search_job *job)
{
    static struct search_segment segments[MAX_SEGMENTS];
    static float vectors[SEARCH_MAX_QUERIES * SEARCH_MAX_DIMENSION];
    fake_require(job->segment_count <= MAX_SEGMENTS, "too many segments");
    fake_search_lock();
    for (int64_t i = 0; i < job->segment_count; i++) {
        segments[i] = reach(gpu, &job->space, job->segments[i]);
    }
    struct search_space space = {job->space.dimension, job->space.metric, GPUTOPK_FLOAT32};
    bool is_unfit[SEARCH_MAX_QUERIES] = {0};
    for (int64_t i = 0; i < job->query_count; i++) {
        float *vector = vectors + i * space.dimension;
        is_unfit[i] = search_import(&space, job->vectors + i * space.dimension, space.dtype, 1, vector) >= 0;
        fake_require(!is_unfit[i] || !job->is_exhaustive, "an exhaustive job's queries must be fit");
        for (uint32_t j = 0; is_unfit[i] && j < space.dimension; j++) {
            vector[j] = 1;
        }
    }
    struct search_job reached = *job;
    reached.segments = segments;
    reached.vectors = vectors;
    while (search_run_cpu(&reached, 1) != GPUTOPK_OK) { /* a test may make an allocation fail */
    }
    fake_search_unlock();

    for (int64_t i = 0; i < job->query_count && !job->is_exhaustive; i++) {
        const struct search_query *query = &job->queries[i];
        if (is_unfit[i] || (query->k == FAKE_SEARCH_HARD_K && job->vectors[i * space.dimension] < 0)) {
            job->outcomes[i].count = SEARCH_GAVE_UP;
            memset(job->ids + query->at, 0, (size_t)query->k * sizeof *job->ids);
        }
    }
}
