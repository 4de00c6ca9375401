#include "kernels/topk/cpu/plan.h"

#include "kernels/topk/cpu/logits.h"
#include "kernels/topk/job.h"

#include <stdlib.h>

enum {
    ROW_COST = 1024,
    WINNER_COST = 256,
    SHORT_ELEMENT_COST = 32,
    SHORT_WINNER_COST = 96,
    SPLIT_GRAINS = 2, /* a row whose scan costs this many grains is split */
};

static double scan_cost(const struct cpu_job *cpu_job, int64_t length)
{
    return (double)length * (double)cpu_job->size;
}

static double row_cost(const struct cpu_job *cpu_job, int64_t length, int64_t k)
{
    double sum_cost = cpu_job->job.logsumexp ? ROW_COST + LOGIT_COST * (double)length : 0;
    if (cpu_job->has_short_rows) {
        return sum_cost + (double)(SHORT_ELEMENT_COST * length + SHORT_WINNER_COST * k);
    }
    return sum_cost + ROW_COST + scan_cost(cpu_job, length) + WINNER_COST * (double)(k < length ? k : length);
}

double cpu_plan_cost(const struct cpu_job *cpu_job)
{
    const gputopk_job *job = &cpu_job->job;
    if (job_is_uniform(job)) {
        return (double)job->rows * row_cost(cpu_job, job->n, job->k);
    }
    double cost = 0;
    for (int64_t i = 0; i < job->rows; i++) {
        struct job_row row = job_row_at(job, i);
        cost += row_cost(cpu_job, row.length, row.k);
    }
    return cost;
}

static bool reserve(struct cpu_plan *plan, size_t more)
{
    if (plan->count + more <= plan->room) {
        return true;
    }
    size_t room = 2 * (plan->count + more);
    struct cpu_task *tasks = realloc(plan->tasks, room * sizeof *tasks);
    if (!tasks) {
        return false;
    }
    plan->tasks = tasks;
    plan->room = room;
    return true;
}

static bool add_rows(struct cpu_plan *plan, struct cpu_job *cpu_job, int64_t first, int64_t end)
{
    if (first == end) {
        return true;
    }
    if (!reserve(plan, 1)) {
        return false;
    }
    plan->tasks[plan->count++] = (struct cpu_task){cpu_job, NULL, first, end};
    return true;
}

static bool add_pieces(struct cpu_plan *plan, struct cpu_job *cpu_job, int64_t row, int64_t pieces,
                       struct candidates *list)
{
    struct window window = row_window(cpu_job, row);
    struct split_row *split = reserve(plan, (size_t)pieces) ? row_split(&window, pieces, list) : NULL;
    if (!split) {
        return false;
    }
    for (int64_t piece = 0; piece < pieces; piece++) {
        plan->tasks[plan->count++] = (struct cpu_task){cpu_job, split, piece, piece + 1};
    }
    return true;
}

/* Looking at each of them would take a good part of the time that selecting does. */
static bool add_short_rows(struct cpu_plan *plan, struct cpu_job *cpu_job, double grain)
{
    const gputopk_job *job = &cpu_job->job;
    int64_t step = (int64_t)(grain / row_cost(cpu_job, job->n, job->k)) + 1;
    bool added = true;
    for (int64_t first = 0; added && first < job->rows; first += step) {
        added = add_rows(plan, cpu_job, first, job->rows - first < step ? job->rows : first + step);
    }
    return added;
}

bool cpu_plan_add(struct cpu_plan *plan, struct cpu_job *cpu_job, double grain, struct candidates *list)
{
    if (cpu_job->has_short_rows) {
        return add_short_rows(plan, cpu_job, grain);
    }
    int64_t first = 0; /* of the rows that have no task yet */
    double cost = 0;
    for (int64_t i = 0; i < cpu_job->job.rows; i++) {
        struct job_row row = job_row_at(&cpu_job->job, i);
        double scan = scan_cost(cpu_job, row.length);
        bool splits = scan >= SPLIT_GRAINS * grain;
        cost += row_cost(cpu_job, row.length, row.k);
        if (!splits && cost < grain) {
            continue;
        }
        if (!add_rows(plan, cpu_job, first, splits ? i : i + 1) ||
            (splits && !add_pieces(plan, cpu_job, i, (int64_t)(scan / grain), list))) {
            return false;
        }
        first = i + 1;
        cost = 0;
    }
    return add_rows(plan, cpu_job, first, cpu_job->job.rows);
}

void cpu_plan_free(struct cpu_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->tasks[i].split && plan->tasks[i].first == 0) {
            row_free_split(plan->tasks[i].split);
        }
    }
    free(plan->tasks);
}
