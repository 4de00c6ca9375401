/* The GPU entry: plans each job, gives it its scratch, and gathers like jobs into batches. */
#include "kernels/topk/cuda/select.h"

#include "kernels/common/error.h"
#include "kernels/topk/cuda/enqueue.h"
#include "kernels/topk/job.h"

#include <string.h>

#define OPEN_BATCHES 6

/* Batches that may still gain tasks. */
struct batcher {
    struct batch batches[OPEN_BATCHES];
    size_t counts[OPEN_BATCHES];
};

/* A stream may have too few multiprocessors for a cluster that its device allows, as in a green context. A
 * block for each row does the same work in the same scratch. */
static void enqueue_without_clusters(struct launcher *launcher, const struct batch *batch, size_t count)
{
    cudaError_t refusal = launcher->error;
    launcher_forget_error(launcher);
    for (const struct gpu_task *task = batch->tasks; task < batch->tasks + count; task++) {
        struct batch alone = {.tasks = {*task}};
        struct gpu_plan *plan = &alone.tasks[0].plan;
        struct wide_plan unused;
        plan_job(&task->job, &launcher->gpu, &(struct plan_wishes){.regime = REGIME_ROWS}, plan, &unused);
        if (plan->regime != REGIME_ROWS) {
            launcher->error = refusal;
            return;
        }
        enqueue_batch(launcher, &alone, 1);
    }
}

static void flush(struct batcher *batcher, struct launcher *launcher, size_t which)
{
    struct batch *batch = &batcher->batches[which];
    if (batcher->counts[which] && !launcher->error) {
        enqueue_batch(launcher, batch, batcher->counts[which]);
        if (launcher->error && batch->tasks->plan.cluster_blocks > 1) {
            enqueue_without_clusters(launcher, batch, batcher->counts[which]);
        }
    }
    batcher->counts[which] = 0;
}

/* Adds a task to a batch of its like. If there is none, the fullest batch makes way unless one is empty. */
static void add_task(struct batcher *batcher, struct launcher *launcher, const struct gpu_task *task)
{
    const size_t *counts = batcher->counts;
    size_t chosen = 0;
    bool alike = false;
    for (size_t i = 0; i < OPEN_BATCHES && !alike; i++) {
        alike = counts[i] && tasks_are_alike(batcher->batches[i].tasks, task);
        if (alike || (counts[chosen] && (!counts[i] || counts[i] > counts[chosen]))) {
            chosen = i;
        }
    }
    if (!alike || counts[chosen] == BATCH_TASKS) {
        flush(batcher, launcher, chosen);
    }
    batcher->batches[chosen].tasks[batcher->counts[chosen]++] = *task;
}

gputopk_status gpu_check_sizes(const gputopk_job *job, size_t index)
{
    if (job->n > GPUTOPK_GPU_MAX_N || job->rows >= GPUTOPK_GPU_MAX_N ||
        job->mask_count >= GPUTOPK_GPU_MAX_N) {
        return kernels_fail(GPUTOPK_TOO_LARGE,
                            "job %zu: n must be at most 2^31 on a GPU, and rows and mask_count below that",
                            index);
    }
    return GPUTOPK_OK;
}

gputopk_status gpu_check_scratch(const void *scratch, size_t size, size_t needed)
{
    if (needed && (size < needed || !scratch || (uintptr_t)scratch % SCRATCH_ALIGNMENT)) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                            "scratch: must be %zu bytes or more and aligned to %d, got %zu at %p", needed,
                            SCRATCH_ALIGNMENT, size, scratch);
    }
    return GPUTOPK_OK;
}

static gputopk_status read_and_plan(const struct gpu_call *call, size_t index, const struct gpu_traits *gpu,
                                    struct gpu_task *task, struct wide_plan *wide)
{
    gputopk_status status = job_read(call->jobs, index, call->job_size, &task->job);
    status = status ? status : gpu_check_sizes(&task->job, index);
    if (!status) {
        plan_job(&task->job, gpu, &call->wishes, &task->plan, wide);
    }
    return status;
}

#define FIELD(name)                                                                                          \
    {                                                                                                        \
        offsetof(gputopk_job, name), sizeof(((gputopk_job *)NULL)->name)                                     \
    }

/* The fields that the kernels' plain copy honours. A job that sets any other goes to the general copy, so an
 * option that is missing here costs a little time and is never ignored. */
static const struct {
    size_t offset, size;
} plain_fields[] = {
    FIELD(data),   FIELD(rows),        FIELD(n),           FIELD(row_stride), FIELD(threshold),
    FIELD(k),      FIELD(dtype),       FIELD(smallest),    FIELD(tie_break),  FIELD(ordering),
    FIELD(nan),    FIELD(index_dtype), FIELD(value_scale), FIELD(indices),    FIELD(values),
    FIELD(counts), FIELD(out_stride),  FIELD(nan_row),     FIELD(logsumexp),
};

static bool sets_only_plain_fields(const gputopk_job *job)
{
    static const unsigned char zeros[sizeof *job];
    unsigned char rest[sizeof *job];
    memcpy(rest, job, sizeof rest);
    for (size_t i = 0; i < sizeof plain_fields / sizeof plain_fields[0]; i++) {
        memset(rest + plain_fields[i].offset, 0, plain_fields[i].size);
    }
    return memcmp(rest, zeros, sizeof rest) == 0;
}

static void complete_task(struct gpu_task *task)
{
    const gputopk_job *job = &task->job;
    task->order = order_of(job);
    task->pad_bits = job_pad_bits(job);
    task->direction = task->order.descending ? -1 : 1;
    task->tie_flip = job->tie_break == GPUTOPK_PREFER_LARGER_INDEX ? 0 : UINT32_MAX;
    task->plain = sets_only_plain_fields(job) && job->k && job->indices && job->nan != GPUTOPK_NAN_RAISE &&
                  !job_is_rearranged(job) && !task->order.nothing_wins && task->plan.regime != REGIME_RAGGED;
}

/* Batched jobs run side by side and each have their own scratch. Wide ones run in turn, and share theirs. */
struct scratch_needs {
    size_t batched;
    size_t wide;
};

static gputopk_status measure_scratch(const struct gpu_call *call, const struct launcher *launcher,
                                      struct scratch_needs *needs)
{
    *needs = (struct scratch_needs){0};
    gputopk_status status = launcher_status(launcher);
    for (size_t i = 0; i < call->count && !status; i++) {
        struct gpu_task task = {0};
        struct wide_plan wide;
        status = read_and_plan(call, i, &launcher->gpu, &task, &wide);
        if (task.plan.regime != REGIME_WIDE) {
            needs->batched += task.plan.scratch_bytes;
        } else if (task.plan.scratch_bytes > needs->wide) {
            needs->wide = task.plan.scratch_bytes;
        }
    }
    return status;
}

gputopk_status gpu_scratch_size(const struct gpu_call *call, size_t *bytes)
{
    if (!bytes) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT, "bytes: must be set");
    }
    struct launcher launcher = launcher_open(NULL, call->gpu);
    struct scratch_needs needs;
    gputopk_status status = measure_scratch(call, &launcher, &needs);
    *bytes = needs.batched + needs.wide;
    return status;
}

/* This must follow the selections: see logsumexp.cu. */
static void enqueue_sums(const struct gpu_call *call, struct launcher *launcher)
{
    struct sum_batch batch;
    size_t count = 0;
    for (size_t i = 0; i < call->count; i++) {
        gputopk_job job;
        job_read(call->jobs, i, call->job_size, &job);
        if (!job.logsumexp || !job.rows) {
            continue;
        }
        struct logit_plan plan = plan_sum(&job, &launcher->gpu, &call->wishes.logits);
        if (count == BATCH_TASKS || (count && !logit_plans_are_alike(&plan, &batch.plan))) {
            enqueue_logits(launcher, KERNEL_SUM_LOGITS, &batch.plan, count);
            count = 0;
        }
        batch.plan = plan;
        batch.jobs[count++] = job;
    }
    enqueue_logits(launcher, KERNEL_SUM_LOGITS, &batch.plan, count);
}

gputopk_status gpu_select(const struct gpu_call *call, void *scratch, size_t scratch_size,
                          cudaStream_t stream)
{
    struct launcher launcher = launcher_open(stream, call->gpu);
    struct scratch_needs needs;
    gputopk_status status = measure_scratch(call, &launcher, &needs);
    status = status ? status : gpu_check_scratch(scratch, scratch_size, needs.batched + needs.wide);
    if (status) {
        return status;
    }

    struct batcher batcher;
    memset(batcher.counts, 0, sizeof batcher.counts);
    size_t used = needs.wide;
    bool has_sums = false;
    for (size_t i = 0; i < call->count; i++) {
        struct gpu_task task = {0};
        struct wide_plan wide;
        read_and_plan(call, i, &launcher.gpu, &task, &wide);
        complete_task(&task);
        has_sums |= task.job.logsumexp != NULL;
        if (task.job.rows == 0) {
            if (task.job.nan == GPUTOPK_NAN_RAISE) {
                launcher_fill(&launcher, task.job.nan_row, 0xff, sizeof *task.job.nan_row);
            }
        } else if (task.plan.regime == REGIME_WIDE) {
            task.scratch = scratch;
            enqueue_wide(&launcher, &task, &wide);
        } else {
            task.scratch = task.plan.scratch_bytes ? (unsigned char *)scratch + used : NULL;
            used += task.plan.scratch_bytes;
            add_task(&batcher, &launcher, &task);
        }
    }
    for (size_t i = 0; i < OPEN_BATCHES; i++) {
        flush(&batcher, &launcher, i);
    }
    if (has_sums) {
        enqueue_sums(call, &launcher);
    }
    return launcher_status(&launcher);
}

gputopk_status gputopk_gpu_prepare(void)
{
    struct launcher launcher = launcher_open(NULL, NULL);
    launcher_load_kernels(&launcher);
    return launcher_status(&launcher);
}

gputopk_status gputopk_gpu_scratch_size(const gputopk_job *jobs, size_t count, size_t job_size, size_t *bytes)
{
    return gpu_scratch_size(&(struct gpu_call){.jobs = jobs, .count = count, .job_size = job_size}, bytes);
}

gputopk_status gputopk_select_gpu(const gputopk_job *jobs, size_t count, size_t job_size, void *scratch,
                                  size_t scratch_size, struct CUstream_st *stream)
{
    struct gpu_call call = {.jobs = jobs, .count = count, .job_size = job_size};
    return gpu_select(&call, scratch, scratch_size, stream);
}
