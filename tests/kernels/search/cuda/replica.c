#include "tests/kernels/search/cuda/replica.h"

#include "kernels/search/codes.h"
#include "tests/kernels/cuda/mirror.h"
#include "tests/support/oracle.h"

#include <stdlib.h>

enum { JOB_ARRAYS = 10, SEGMENT_ARRAYS = 4, RUBBISH = 0x7b };

static void *replicate(struct replica *replica, const void *from, int64_t count, size_t size, bool is_pinned)
{
    void *to = NULL;
    size_t bytes = (size_t)count * size;
    if (bytes) {
        ASSERT_CUDA(is_pinned ? cudaMallocHost(&to, bytes) : cudaMalloc(&to, bytes));
        ASSERT_CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
        replica->arrays[replica->array_count++] = to;
    }
    return to;
}

static struct search_segment replicate_segment(struct replica *replica, struct search_segment segment,
                                               bool pins_vectors)
{
    const struct search_space *space = &replica->job.space;
    int64_t granules = (segment.rows - 1) / SEARCH_GRANULE + 1;
    segment.vectors = replicate(replica, segment.vectors, segment.rows * space->dimension,
                                gputopk_dtype_size(space->dtype), pins_vectors);
    segment.codes = replicate(replica, segment.codes, granules, search_granule_size(space), false);
    segment.columns =
        replicate(replica, segment.columns, segment.capacity * TRIAL_COLUMNS, sizeof(int64_t), false);
    segment.ends = replicate(replica, segment.ends, segment.capacity, sizeof(uint64_t), false);
    return segment;
}

void replica_open(struct replica *replica, struct trial *trial, enum pinning pinning)
{
    struct search_job *job = &replica->job;
    *replica = (struct replica){.trial = trial, .job = trial->job};
    replica->arrays =
        (void **)oracle_allocate(JOB_ARRAYS + SEGMENT_ARRAYS * job->segment_count, sizeof(void *));
    struct search_segment *segments = oracle_allocate(job->segment_count, sizeof *segments);
    for (int64_t i = 0; i < job->segment_count; i++) {
        segments[i] = replicate_segment(replica, job->segments[i], pinning == PIN_VECTORS_TOO);
    }
    job->segments = segments;

#define REPLICATE(array, count)                                                                              \
    job->array = replicate(replica, job->array, count, sizeof *job->array, pinning != PIN_NOTHING)
    REPLICATE(segments, job->segment_count);
    REPLICATE(centre, job->space.dimension);
    REPLICATE(vectors, job->query_count * job->space.dimension);
    REPLICATE(queries, job->query_count);
    REPLICATE(filters, job->filter_count);
    REPLICATE(rules, job->rule_count);
    REPLICATE(numbers, job->number_count);
    REPLICATE(ids, job->total_k);
    REPLICATE(scores, job->total_k);
    REPLICATE(outcomes, job->query_count);
    free(segments);
}

void replica_close(struct replica *replica)
{
    for (size_t i = 0; i < replica->array_count; i++) {
        struct cudaPointerAttributes attributes;
        ASSERT_CUDA(cudaPointerGetAttributes(&attributes, replica->arrays[i]));
        ASSERT_CUDA((attributes.type == cudaMemoryTypeHost ? cudaFreeHost : cudaFree)(replica->arrays[i]));
    }
    free((void *)replica->arrays);
}

/* Leaves rubbish behind, for the next run. */
static void fetch(void *to, void *from, int64_t count, size_t size)
{
    ASSERT_CUDA(cudaMemcpy(to, from, (size_t)count * size, cudaMemcpyDefault));
    ASSERT_CUDA(cudaMemset(from, RUBBISH, (size_t)count * size));
}

struct replica_outcome replica_run(struct replica *replica, bool is_exhaustive, struct search_wishes wishes)
{
    struct search_job *job = &replica->job;
    const struct search_job *host = &replica->trial->job;
    job->is_exhaustive = is_exhaustive;
    size_t size = 0;
    void *scratch = NULL;
    cr_assert(search_size_as_wished(job, wishes, &size) == GPUTOPK_OK, "%s", gputopk_kernels_error());
    ASSERT_CUDA(cudaMalloc(&scratch, size));
    ASSERT_CUDA(cudaMemset(scratch, RUBBISH, size));
    cr_assert(search_enqueue_as_wished(job, wishes, scratch, size, NULL) == GPUTOPK_OK, "%s",
              gputopk_kernels_error());
    cudaError_t error = cudaDeviceSynchronize();
    cr_assert(!error, "seed %lu: %s", replica->trial->seed, cudaGetErrorString(error));
    ASSERT_CUDA(cudaFree(scratch));
    fetch(host->ids, job->ids, job->total_k, sizeof *job->ids);
    fetch(host->scores, job->scores, job->total_k, sizeof *job->scores);
    fetch(host->outcomes, job->outcomes, job->query_count, sizeof *job->outcomes);

    struct replica_outcome outcome = {0};
    for (int64_t query = 0; query < job->query_count; query++) {
        if (host->outcomes[query].count == SEARCH_GAVE_UP && !is_exhaustive) {
            outcome.given_up++;
        } else {
            trial_check_query(replica->trial, query);
        }
        if (host->outcomes[query].scored > outcome.most_scored) {
            outcome.most_scored = host->outcomes[query].scored;
        }
    }
    return outcome;
}
