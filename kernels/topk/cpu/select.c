/* The CPU entry for selection. */
#include "kernels/topk/cpu/select.h"

#include "kernels/common/error.h"
#include "kernels/topk/cpu/logits.h"
#include "kernels/topk/cpu/plan.h"
#include "kernels/topk/cpu/short_rows.h"
#include "kernels/topk/job.h"

#include <stdlib.h>

enum { TASKS_PER_THREAD = 4 };

/* What the threads of one call share. */
struct crew {
    struct cpu_plan plan;
    atomic_size_t next_task;
    atomic_bool failed;
};

static bool run_task(const struct cpu_task *task, struct candidates *list)
{
    if (task->cpu_job->job.logsumexp && !task->split) {
        logits_sum_rows(task->cpu_job, task->first, task->end);
    } else if (task->cpu_job->job.logsumexp && task->first == 0) {
        logits_sum_rows(task->cpu_job, task->split->window.row, task->split->window.row + 1);
    }
    if (task->split) {
        return row_select_piece(task->split, task->first, list);
    }
    if (task->cpu_job->has_short_rows) {
        short_rows_select(task->cpu_job, task->first, task->end);
        return true;
    }
    for (int64_t row = task->first; row < task->end; row++) {
        struct window window = row_window(task->cpu_job, row);
        if (!row_select(&window, list)) {
            return false;
        }
    }
    return true;
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    struct candidates list = {0};
    while (!atomic_load(&crew->failed)) {
        size_t task = atomic_fetch_add(&crew->next_task, 1);
        if (task >= crew->plan.count) {
            break;
        }
        if (!run_task(&crew->plan.tasks[task], &list)) {
            atomic_store(&crew->failed, true);
        }
    }
    candidates_free(&list);
    return NULL;
}

/* This and run_alone() return false if memory runs out. */
static bool run_on_threads(struct cpu_job *cpu_jobs, size_t count, unsigned threads, double cost)
{
    struct crew crew = {0};
    struct candidates list = {0};
    bool planned = true;
    for (size_t i = 0; planned && i < count; i++) {
        planned = cpu_plan_add(&crew.plan, &cpu_jobs[i], cost / (threads * TASKS_PER_THREAD), &list);
    }
    candidates_free(&list);
    if (planned && crew.plan.count) {
        crew_run(crew.plan.count < threads ? (unsigned)crew.plan.count : threads, work, &crew);
    }
    cpu_plan_free(&crew.plan);
    return planned && !atomic_load(&crew.failed);
}

static bool run_alone(struct cpu_job *cpu_jobs, size_t count)
{
    struct candidates list = {0};
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        done = run_task(&(struct cpu_task){.cpu_job = &cpu_jobs[i], .end = cpu_jobs[i].job.rows}, &list);
    }
    candidates_free(&list);
    return done;
}

static bool run(struct cpu_job *cpu_jobs, size_t count, const struct select_settings *settings)
{
    double cost = 0;
    for (size_t i = 0; settings->threads != 1 && i < count; i++) {
        cost += cpu_plan_cost(&cpu_jobs[i]);
    }
    unsigned threads = crew_size(cost, settings->thread_cost, settings->threads);
    return threads > 1 ? run_on_threads(cpu_jobs, count, threads, cost) : run_alone(cpu_jobs, count);
}

void select_prepare(struct cpu_job *cpu_job, const struct isa *isa)
{
    const gputopk_job *job = &cpu_job->job;
    cpu_job->order = order_of(job);
    cpu_job->isa = isa;
    cpu_job->size = gputopk_dtype_size(job->dtype);
    cpu_job->backwards = job->tie_break == GPUTOPK_PREFER_LARGER_INDEX;
    cpu_job->raises = job->nan == GPUTOPK_NAN_RAISE && cpu_job->order.nan_key;
    cpu_job->has_short_rows = short_rows_suit(cpu_job);
    atomic_init(&cpu_job->nan_row, job->rows);
}

static gputopk_status fail_for_memory(void)
{
    return kernels_fail(GPUTOPK_NO_MEMORY, "there is not enough memory for the selection");
}

static gputopk_status read_and_run(const gputopk_job *jobs, size_t count, size_t job_size,
                                   const struct select_settings *settings, struct cpu_job *cpu_jobs)
{
    for (size_t i = 0; i < count; i++) {
        gputopk_status status = job_read(jobs, i, job_size, &cpu_jobs[i].job);
        if (status != GPUTOPK_OK) {
            return status;
        }
        select_prepare(&cpu_jobs[i], settings->isa);
    }
    if (!run(cpu_jobs, count, settings)) {
        return fail_for_memory();
    }
    for (size_t i = 0; i < count; i++) {
        const gputopk_job *job = &cpu_jobs[i].job;
        int64_t nan_row = atomic_load(&cpu_jobs[i].nan_row);
        if (job->nan == GPUTOPK_NAN_RAISE) {
            *job->nan_row = nan_row < job->rows ? nan_row : -1;
        }
    }
    return GPUTOPK_OK;
}

gputopk_status select_on_cpu(const gputopk_job *jobs, size_t count, size_t job_size,
                             const struct select_settings *settings)
{
    if (!count) {
        return GPUTOPK_OK;
    }
    struct cpu_job *cpu_jobs = calloc(count, sizeof *cpu_jobs);
    if (!cpu_jobs) {
        return fail_for_memory();
    }
    gputopk_status status = read_and_run(jobs, count, job_size, settings, cpu_jobs);
    free(cpu_jobs);
    return status;
}

gputopk_status gputopk_select_cpu(const gputopk_job *jobs, size_t count, size_t job_size, unsigned threads)
{
    return select_on_cpu(jobs, count, job_size,
                         &(struct select_settings){isa_best(), threads, CREW_THREAD_COST});
}
