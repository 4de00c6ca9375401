#include "server/ops/search/operation.h"

#include "kernels/search/codes.h"
#include "server/base/sizes.h"
#include "server/ops/rows.h"

#include <math.h>
#include <stdlib.h>

/* The model, in nanoseconds. A GPU scans for so many queries in the time that it takes to read the codes. */
#define CPU_CODE_NS 0.08
#define CPU_PRODUCT_NS 0.01
#define CPU_ELEMENT_NS 0.5
#define CPU_WINNER_NS 100.0
#define CPU_USUAL_THREADS 8.0
#define GPU_CODE_NS 0.00035
#define GPU_FREE_QUERIES 128.0
#define GPU_ELEMENT_NS 0.002
#define SCORED_PER_WINNER 5.0

enum { SEGMENTS, CENTRE, VECTORS, QUERIES, FILTERS, RULES, NUMBERS, IDS, SCORES, OUTCOMES, OPERANDS };

_Static_assert((int)OPERANDS <= (int)OPERATION_MAX_OPERANDS &&
                   sizeof(struct search_work) <= OPERATION_MAX_JOB_SIZE,
               "raise the engine's limits");

#define AT(member) offsetof(struct search_work, job.member)

static const struct operand operands[OPERANDS] = {
    [SEGMENTS] = {AT(segments), false}, [CENTRE] = {AT(centre), false},   [VECTORS] = {AT(vectors), false},
    [QUERIES] = {AT(queries), false},   [FILTERS] = {AT(filters), false}, [RULES] = {AT(rules), false},
    [NUMBERS] = {AT(numbers), false},   [IDS] = {AT(ids), true},          [SCORES] = {AT(scores), true},
    [OUTCOMES] = {AT(outcomes), true},
};

static size_t operand_size(const void *work, size_t operand)
{
    const struct search_job *job = work;
    size_t queries = (size_t)job->query_count, vector_size = job->space.dimension * sizeof(float);
    const size_t sizes[OPERANDS] = {
        [SEGMENTS] = (size_t)job->segment_count * sizeof *job->segments,
        [CENTRE] = vector_size,
        [VECTORS] = queries * vector_size,
        [QUERIES] = queries * sizeof *job->queries,
        [FILTERS] = (size_t)job->filter_count * sizeof *job->filters,
        [RULES] = (size_t)job->rule_count * sizeof *job->rules,
        [NUMBERS] = (size_t)job->number_count * sizeof *job->numbers,
        [IDS] = (size_t)job->total_k * sizeof *job->ids,
        [SCORES] = (size_t)job->total_k * sizeof *job->scores,
        [OUTCOMES] = queries * sizeof *job->outcomes,
    };
    return sizes[operand];
}

/* ---- The cost ---- */

static double code_bytes(const struct search_job *job)
{
    return (double)job->granules * (double)search_granule_size(&job->space);
}

static double scored_elements(const struct search_job *job)
{
    return (double)job->total_k * SCORED_PER_WINNER * job->space.dimension;
}

double search_cpu_ns(const struct search_job *job)
{
    return code_bytes(job) * (CPU_CODE_NS + (double)job->query_count * CPU_PRODUCT_NS) +
           scored_elements(job) * CPU_ELEMENT_NS + (double)job->total_k * CPU_WINNER_NS;
}

/* Only a GPU scores every row of an exhaustive job. */
static double gpu_ns(const struct search_job *job)
{
    double queries = (double)job->query_count;
    if (job->is_exhaustive) {
        return queries * (double)(job->granules * SEARCH_GRANULE) * job->space.dimension * GPU_ELEMENT_NS;
    }
    return code_bytes(job) * GPU_CODE_NS * fmax(1, queries / GPU_FREE_QUERIES) +
           scored_elements(job) * GPU_ELEMENT_NS;
}

static struct cost cost(const void *any_work)
{
    const struct search_work *work = any_work;
    struct cost cost = {.cpu_ns = search_cpu_ns(&work->job), .gpu_ns = gpu_ns(&work->job)};
    cost.serial_ns = work->on_gpu ? cost.gpu_ns : cost.cpu_ns / CPU_USUAL_THREADS;
    return cost;
}

/* ---- Running ---- */

static size_t cpu_working_size(const void *work, unsigned threads)
{
    return search_cpu_working_size(work, threads);
}

static gputopk_status run_on_cpu(const void *work, unsigned threads, struct failure *failure)
{
    return kernels_outcome(search_run_cpu(work, threads), failure);
}

static bool suits_gpu(const struct piece *piece)
{
    (void)piece;
    return true;
}

/* The jobs of a batch run one after another, and so share their scratch. */
static enum device_status scratch_size(const void *works, size_t count, size_t *size)
{
    enum device_status status = DEVICE_OK;
    *size = 0;
    for (size_t i = 0, own = 0; i < count && status == DEVICE_OK; i++) {
        status = device_driver()->search_scratch_size(&((const struct search_work *)works)[i].job, &own);
        *size = size_max(*size, own);
    }
    return status;
}

static enum device_status enqueue(struct device_stream *stream, const void *works, size_t count,
                                  void *scratch, size_t size)
{
    enum device_status status = DEVICE_OK;
    for (size_t i = 0; i < count && status == DEVICE_OK; i++) {
        status = device_driver()->search(stream, &((const struct search_work *)works)[i].job, scratch, size);
    }
    return status;
}

/* ---- Cutting ----
 *
 * Each piece reads all the rows again, so a job is cut only if its scratch does not fit. */

struct search_piece {
    struct piece piece;
    struct search_work work;
    struct search_query queries[SEARCH_MAX_QUERIES];
    struct search_filter filters[SEARCH_MAX_QUERIES];
};

static void cut(struct search_piece *part, const struct search_job *whole, int64_t first, int64_t count)
{
    struct search_job *job = &part->work.job;
    int64_t at = whole->queries[first].at;
    job->vectors = whole->vectors + first * whole->space.dimension;
    job->queries = part->queries;
    job->filters = part->filters;
    job->ids = whole->ids + at;
    job->scores = whole->scores + at;
    job->outcomes = whole->outcomes + first;
    job->query_count = part->piece.row_count = count;
    job->filter_count = job->total_k = 0;
    int32_t last_filter = -1;
    for (int64_t i = 0; i < count; i++) {
        struct search_query *query = &part->queries[i];
        *query = whole->queries[first + i];
        query->at -= at;
        job->total_k += query->k;
        if (query->filter >= 0 && query->filter != last_filter) {
            last_filter = query->filter;
            part->filters[job->filter_count++] = whole->filters[last_filter];
        }
        query->filter = query->filter < 0 ? -1 : (int32_t)job->filter_count - 1;
    }
    part->piece.places[QUERIES] = part->piece.places[FILTERS] = NULL;
}

static gputopk_status peek(struct cutter *cutter, const struct runner *runner, struct piece **piece,
                           struct failure *failure)
{
    const struct piece *whole = &cutter->task->whole;
    struct search_piece *part = malloc(sizeof *part);
    if (!part) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    part->piece = *whole;
    part->work = *(const struct search_work *)whole->job;
    part->piece.job = &part->work;
    if (cutter->row) {
        cut(part, whole->job, cutter->row, whole->row_count - cutter->row);
    }
    while (part->piece.row_count > 1 && !runner_fits(runner, &part->piece)) {
        cut(part, whole->job, cutter->row, (part->piece.row_count + 1) / 2);
    }
    *piece = &part->piece;
    return GPUTOPK_OK;
}

static void advance(struct cutter *cutter, struct piece *piece)
{
    cutter->row += piece->row_count;
}

const struct operation search_operation = {
    .job_size = sizeof(struct search_work),
    .operands = operands,
    .operand_count = OPERANDS,
    .operand_size = operand_size,
    .cost = cost,
    .cpu_working_size = cpu_working_size,
    .run_on_cpu = run_on_cpu,
    .suits_gpu = suits_gpu,
    .scratch_size = scratch_size,
    .enqueue = enqueue,
    .cutter_size = sizeof(struct cutter),
    .peek = peek,
    .advance = advance,
};

struct piece search_whole(struct search_work *work)
{
    return (struct piece){.operation = &search_operation,
                          .job = work,
                          .places[VECTORS] = work->vectors_place,
                          .row_count = work->job.query_count,
                          .bad_row = -1};
}
