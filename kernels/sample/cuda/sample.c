/* The GPU entry for sampling. Jobs run a few at a time: a *group* shares its launches where it can, and the
 * groups use the same scratch in turn. */
#include "kernels/sample/cuda/sample.h"

#include "kernels/common/error.h"
#include "kernels/sample/cuda/task.h"
#include "kernels/topk/cuda/enqueue.h"
#include "kernels/topk/cuda/tuning.h"

#include <math.h>

struct group {
    struct draw_task tasks[DRAW_BATCH_TASKS]; /* those with rows */
    size_t count;
    gputopk_job selections[DRAW_BATCH_TASKS];
    size_t selection_count;
    size_t list_bytes; /* at the start of the scratch; the selections have the rest */
};

/* Whether it rounds to a float32 zero. A cast would depend on the caller's floating-point mode. */
static bool is_always_zero(const gputopk_setting *setting)
{
    return !setting->data && fabs(setting->value.as.f64) <= 0x1p-150;
}

static bool is_greedy(const struct sample_job *job)
{
    return is_always_zero(&job->temperature) || is_always_zero(&job->top_p);
}

/* Only for a job that lists some. */
static bool lists_every_row(const struct sample_job *job)
{
    return is_greedy(job) || !job->k.data;
}

static uint32_t choose_list_size(const struct sample_job *job)
{
    uint64_t n = (uint64_t)job->logits.n;
    if (job->logits.dtype == GPUTOPK_FLOAT64) { /* a selection would tell apart what rounds to a tie */
        return 0;
    }
    if (is_greedy(job)) {
        return n > 0;
    }
    if (job->k.data) {
        return (uint32_t)(n < tuning.logits.list_size_for_any_k ? n : tuning.logits.list_size_for_any_k);
    }
    uint64_t k = job->k.value.as.u64;
    return k <= n && k <= MAX_LIST_SIZE ? (uint32_t)k : 0;
}

static void *take_scratch(struct group *group, uintptr_t scratch, size_t bytes)
{
    uintptr_t address = scratch + group->list_bytes;
    group->list_bytes += (bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): there may be no scratch yet */
}

static void add_selection(struct group *group, struct draw_task *task, uintptr_t scratch)
{
    const struct sample_job *job = &task->job;
    size_t entries = (size_t)job->logits.rows * task->list_size;
    task->list_indices = take_scratch(group, scratch, entries * sizeof *task->list_indices);
    task->list_logits = take_scratch(group, scratch, entries * job_element_size(&job->logits));
    task->lists_by_row = !lists_every_row(job) && !job->k.shared;

    gputopk_job *selection = &group->selections[group->selection_count++];
    memcpy(selection, &job->logits, sizeof *selection);
    selection->k = task->list_size;
    selection->ordering = GPUTOPK_RANKED;
    selection->index_dtype = GPUTOPK_INT32;
    selection->indices = task->list_indices;
    selection->values = task->list_logits;
    selection->value_scale = 0; /* a caller cannot spell out these two defaults */
    selection->row_stride = selection->offsets.data ? 0 : selection->row_stride;
    if (task->lists_by_row) {
        selection->ks =
            (gputopk_column){job->k.data, job->k.dtype == GPUTOPK_INT32 ? GPUTOPK_INT32 : GPUTOPK_INT64};
    }
    if (!lists_every_row(job)) {
        selection->logsumexp = NULL; /* the kernel for whole rows writes it */
    }
}

/* Reads the group that begins with jobs[first]. */
static gputopk_status read_group(const struct sample_call *call, size_t first, void *scratch,
                                 struct group *group)
{
    group->count = group->selection_count = group->list_bytes = 0;
    for (size_t i = first; i < call->count && i < first + DRAW_BATCH_TASKS; i++) {
        struct draw_task *task = &group->tasks[group->count];
        *task = (struct draw_task){0};
        gputopk_status status = sample_job_read(call->jobs, i, call->job_size, &task->job);
        status = status ? status : gpu_check_sizes(&task->job.logits, i);
        if (status) {
            return status;
        }
        if (task->job.logits.rows) {
            group->count++;
            task->list_size = call->lists_nothing ? 0 : choose_list_size(&task->job);
        }
        if (task->list_size) {
            add_selection(group, task, (uintptr_t)scratch);
        }
    }
    return GPUTOPK_OK;
}

static struct gpu_call selections_of(const struct sample_call *call, const struct group *group)
{
    return (struct gpu_call){group->selections, group->selection_count, sizeof(gputopk_job), call->wishes,
                             call->gpu};
}

gputopk_status gpu_sample_scratch_size(const struct sample_call *call, size_t *bytes)
{
    gputopk_status status =
        gpu_scratch_size(&(struct gpu_call){0}, bytes); /* checks `bytes` and the device */
    for (size_t first = 0; first < call->count && !status; first += DRAW_BATCH_TASKS) {
        struct group group;
        size_t selection_bytes = 0;
        status = read_group(call, first, NULL, &group);
        const struct gpu_call selections = selections_of(call, &group);
        status = status ? status : gpu_scratch_size(&selections, &selection_bytes);
        if (group.list_bytes + selection_bytes > *bytes) {
            *bytes = group.list_bytes + selection_bytes;
        }
    }
    return status;
}

/* How a kernel runs a task. It has no rows if the kernel has nothing to do. */
static struct logit_plan plan_task(const struct sample_call *call, const struct launcher *launcher,
                                   const struct draw_task *task, enum kernel_id kernel)
{
    const gputopk_job *logits = &task->job.logits;
    if (kernel == KERNEL_DRAW_FROM_LISTS && task->list_size) {
        /* These blocks are set up while the selection runs. Small ones would all crowd onto the few
         * multiprocessors that it leaves idle. */
        bool spreads =
            (uint32_t)logits->rows <= tuning.logits.most_rows_to_spread * launcher->gpu.multiprocessors;
        return (struct logit_plan){.rows = (uint32_t)logits->rows,
                                   .blocks = 1,
                                   .threads = spreads ? LIST_MAX_THREADS : MAX_LIST_SIZE};
    }
    if (kernel == KERNEL_DRAW_FROM_ROWS && !(task->list_size && lists_every_row(&task->job))) {
        return plan_draw(logits, &launcher->gpu, &call->wishes.logits);
    }
    return (struct logit_plan){0};
}

static void flush(struct launcher *launcher, enum kernel_id kernel, struct draw_batch *batch, size_t count)
{
    bool are_few =
        count == 1 && kernel == KERNEL_DRAW_FROM_ROWS && logit_plan_is_roomy(&batch->plan, &launcher->gpu);
    enqueue_logits(launcher, are_few ? KERNEL_DRAW_FROM_FEW_ROWS : kernel, &batch->plan, count);
}

static void enqueue_draws(const struct sample_call *call, struct launcher *launcher,
                          const struct group *group, enum kernel_id kernel)
{
    struct draw_batch batch;
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct logit_plan plan = plan_task(call, launcher, &group->tasks[i], kernel);
        if (!plan.rows) {
            continue;
        }
        if (count && !logit_plans_are_alike(&plan, &batch.plan)) {
            flush(launcher, kernel, &batch, count);
            count = 0;
        }
        batch.plan = plan;
        batch.tasks[count++] = group->tasks[i];
    }
    flush(launcher, kernel, &batch, count);
}

gputopk_status gpu_sample(const struct sample_call *call, void *scratch, size_t scratch_size,
                          cudaStream_t stream)
{
    size_t needed = 0;
    gputopk_status status = gpu_sample_scratch_size(call, &needed);
    status = status ? status : gpu_check_scratch(scratch, scratch_size, needed);
    struct launcher launcher = launcher_open(stream, call->gpu);
    for (size_t first = 0; first < call->count && !status; first += DRAW_BATCH_TASKS) {
        struct group group;
        read_group(call, first, scratch, &group);
        if (group.selection_count) {
            const struct gpu_call selections = selections_of(call, &group);
            status = gpu_select(&selections, (char *)scratch + group.list_bytes,
                                scratch_size - group.list_bytes, stream);
        }
        if (!status) {
            enqueue_draws(call, &launcher, &group, KERNEL_DRAW_FROM_ROWS);
            enqueue_draws(call, &launcher, &group, KERNEL_DRAW_FROM_LISTS);
            status = launcher_status(&launcher);
        }
    }
    return status;
}

gputopk_status gputopk_sample_gpu_scratch_size(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                               size_t *bytes)
{
    return gpu_sample_scratch_size(&(struct sample_call){.jobs = jobs, .count = count, .job_size = job_size},
                                   bytes);
}

gputopk_status gputopk_sample_gpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                  void *scratch, size_t scratch_size, struct CUstream_st *stream)
{
    const struct sample_call call = {.jobs = jobs, .count = count, .job_size = job_size};
    return gpu_sample(&call, scratch, scratch_size, stream);
}
