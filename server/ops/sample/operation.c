#include "server/ops/sample/operation.h"

#include "server/base/sizes.h"
#include "server/ops/sample/cut.h"
#include "server/ops/topk/operation.h"

/* The model of the arithmetic, in nanoseconds. The router learns how far off it is. */
#define CPU_ROW_NS 500.0
#define GPU_ROW_NS 10.0

/* The CPU kernels' memory for each element of a row that a thread is drawing from, besides a top-k's. */
#define CPU_BYTES_PER_ELEMENT 28

_Static_assert((int)SAMPLE_OPERANDS <= (int)OPERATION_MAX_OPERANDS &&
                   sizeof(gputopk_sample_job) <= OPERATION_MAX_JOB_SIZE,
               "raise the engine's limits");

/* By how much of a row must be weighed. Where rows differ, it is the worst that they could ask. */
enum kind { KIND_BEST_K, KIND_WHOLE_ROW, KIND_NUCLEUS };

static enum kind kind_of(const gputopk_sample_job *job)
{
    if (job->k.value.as.i64 > 0) {
        return job->logsumexp ? KIND_WHOLE_ROW : KIND_BEST_K;
    }
    return job->top_p.data || job->top_p.value.dtype ? KIND_NUCLEUS : KIND_WHOLE_ROW;
}

static struct cost cost(const void *any_job)
{
    static const double cpu_element_ns[] = {[KIND_BEST_K] = 1, [KIND_WHOLE_ROW] = 2, [KIND_NUCLEUS] = 5};
    const gputopk_sample_job *job = any_job;
    double elements = job->offsets.data ? (double)job->packed_size : (double)job->rows * (double)job->n;
    enum kind kind = kind_of(job);
    return (struct cost){
        .cpu_ns = (double)job->rows * CPU_ROW_NS + elements * cpu_element_ns[kind],
        .serial_ns = (double)job->n * cpu_element_ns[kind],
        .gpu_ns = (double)job->rows * GPU_ROW_NS,
        .kind = kind,
    };
}

static size_t cpu_working_size(const void *any_job, unsigned threads)
{
    const gputopk_sample_job *job = any_job;
    gputopk_job best = {.n = job->n, .k = job->k.data ? job->n : count_max(0, job->k.value.as.i64)};
    size_t row_size = (size_t)job->n * CPU_BYTES_PER_ELEMENT + topk_operation.base.cpu_working_size(&best, 1);
    return row_size * (size_t)count_min(job->rows, threads);
}

static gputopk_status run_on_cpu(const void *job, unsigned threads, struct failure *failure)
{
    return kernels_outcome(gputopk_sample_cpu(job, 1, sizeof(gputopk_sample_job), threads), failure);
}

static bool suits_gpu(const struct piece *piece)
{
    return piece->row_count < GPUTOPK_GPU_MAX_N;
}

static enum device_status scratch_size(const void *jobs, size_t count, size_t *size)
{
    return device_driver()->sample_scratch_size(jobs, count, size);
}

static enum device_status enqueue(struct device_stream *stream, const void *jobs, size_t count, void *scratch,
                                  size_t size)
{
    return device_driver()->sample(stream, jobs, count, scratch, size);
}

const struct operation sample_operation = {
    .job_size = sizeof(gputopk_sample_job),
    .operands = sample_operands,
    .operand_count = SAMPLE_OPERANDS,
    .operand_size = sample_operand_size,
    .cost = cost,
    .cpu_working_size = cpu_working_size,
    .run_on_cpu = run_on_cpu,
    .suits_gpu = suits_gpu,
    .scratch_size = scratch_size,
    .enqueue = enqueue,
    .cutter_size = sizeof(struct cutter),
    .peek = sample_peek,
    .advance = sample_advance,
};

struct piece sample_whole(gputopk_sample_job *job)
{
    if (!job->rows) { /* its empty arrays would not go to a GPU, where the kernels would miss the seeds */
        *job = (gputopk_sample_job){
            .dtype = job->dtype, .index_dtype = job->index_dtype, .seed.value.dtype = GPUTOPK_UINT64};
    }
    return (struct piece){.operation = &sample_operation, .job = job, .row_count = job->rows, .bad_row = -1};
}
