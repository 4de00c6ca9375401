#include "server/ops/topk/operation.h"

#include "server/ops/topk/cut.h"

#include <inttypes.h>

/* The model of the arithmetic, in nanoseconds. */
#define CPU_ROW_NS 60.0
#define CPU_WINNER_NS 40.0
#define CPU_WEIGHT_NS 1.0 /* for each element of a logsumexp */
#define GPU_WINNER_NS 0.2

_Static_assert((int)TOPK_OPERANDS <= (int)OPERATION_MAX_OPERANDS &&
                   sizeof(gputopk_job) <= OPERATION_MAX_JOB_SIZE,
               "raise the engine's limits");

static struct cost cost(const void *any_job)
{
    const gputopk_job *job = any_job;
    int64_t width = topk_width(job);
    double elements = job->offsets.data ? (double)job->packed_size : (double)job->rows * (double)job->n;
    double winners = job->out_offsets.data ? (double)job->out_size : (double)job->rows * (double)width;
    winners = winners < elements ? winners : elements;
    double weight_ns = job->logsumexp ? CPU_WEIGHT_NS : 0;
    /* Each kind has an eighth of the share of winners that the one before has. */
    size_t kind = size_log2((size_t)(job->n / count_max(1, width))) / 3;
    return (struct cost){
        .cpu_ns = (double)job->rows * CPU_ROW_NS + winners * CPU_WINNER_NS + elements * weight_ns,
        /* However a row is scanned, one thread orders its winners; and a row that is summed is not cut. */
        .serial_ns = (double)width * CPU_WINNER_NS + (double)job->n * weight_ns,
        .gpu_ns = winners * GPU_WINNER_NS,
        .kind = (unsigned)size_min(kind, COST_KINDS - 1),
    };
}

static void note_nan_at(void *any_job, int64_t *row)
{
    gputopk_job *job = any_job;
    job->nan_row = job->nan == GPUTOPK_NAN_RAISE ? row : NULL;
}

static void explain_nan(int64_t row, struct failure *failure)
{
    failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "data: row %" PRId64 " holds a NaN, and nan is raise",
                row);
}

/* Each thread keeps up to twice k candidates of 16 bytes, and as many again to sort them through. Several
 * threads also copy theirs into one list. */
static size_t cpu_working_size(const void *any_job, unsigned threads)
{
    const gputopk_job *job = any_job;
    size_t candidates = (size_t)count_min(job->n, 2 * topk_width(job) * (int64_t)threads);
    return candidates * (threads > 1 ? 64 : 32);
}

static gputopk_status run_on_cpu(const void *job, unsigned threads, struct failure *failure)
{
    return kernels_outcome(gputopk_select_cpu(job, 1, sizeof(gputopk_job), threads), failure);
}

static bool suits_gpu(const struct piece *piece)
{
    const gputopk_job *job = piece->job;
    return job->n <= topk_operation_of(piece)->longest_gpu_row && job->rows < GPUTOPK_GPU_MAX_N;
}

static enum device_status scratch_size(const void *jobs, size_t count, size_t *size)
{
    return device_driver()->scratch_size(jobs, count, size);
}

static enum device_status enqueue(struct device_stream *stream, const void *jobs, size_t count, void *scratch,
                                  size_t size)
{
    return device_driver()->select(stream, jobs, count, scratch, size);
}

const struct topk_operation topk_operation = {
    .base =
        {
            .job_size = sizeof(gputopk_job),
            .operands = topk_operands,
            .operand_count = TOPK_OPERANDS,
            .operand_size = topk_operand_size,
            .cost = cost,
            .note_bad_row_at = note_nan_at,
            .explain_bad_row = explain_nan,
            .cpu_working_size = cpu_working_size,
            .run_on_cpu = run_on_cpu,
            .suits_gpu = suits_gpu,
            .scratch_size = scratch_size,
            .enqueue = enqueue,
            .cutter_size = sizeof(struct topk_cutter),
            .peek = topk_peek,
            .advance = topk_advance,
            .join = topk_join,
            .close_cutter = topk_close_cutter,
        },
    .cpu_elements_per_winner = 128,
    .gpu_elements_per_winner = 2048,
    .longest_gpu_row = GPUTOPK_GPU_MAX_N,
    .round_candidates = 1 << 18,
};

struct piece topk_whole(const struct topk_operation *operation, gputopk_job *job)
{
    if (job->offsets.data && !job->packed_size) {
        job->data = NULL; /* or the kernels would take packed_size for forgotten */
    }
    return (struct piece){.operation = &operation->base, .job = job, .row_count = job->rows, .bad_row = -1};
}

gputopk_status topk_try_gpu(engine_trial_run *run, void *context, struct failure *failure)
{
    static const int32_t numbers[] = {4, 9, 2};
    int64_t index = -1;
    gputopk_job job = {.data = numbers, .rows = 1, .n = 3, .k = 1, .dtype = GPUTOPK_INT32, .indices = &index};
    struct piece piece = topk_whole(&topk_operation, &job);
    gputopk_status status = run(context, &piece, failure);
    if (status == GPUTOPK_OK && index != 1) {
        return failure_set(failure, GPUTOPK_DEVICE_ERROR, "it got a trial selection wrong");
    }
    return status;
}
