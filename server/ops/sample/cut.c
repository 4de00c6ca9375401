#include "server/ops/sample/cut.h"

#include "server/base/sizes.h"

#include <stdlib.h>

#define AT(member) .pointer_at = offsetof(gputopk_sample_job, member)

const struct operand sample_operands[SAMPLE_OPERANDS] = {
    [SAMPLE_OPERAND_DATA] = {AT(data)},
    [SAMPLE_OPERAND_MASK] = {AT(mask)},
    [SAMPLE_OPERAND_OFFSETS] = {AT(offsets.data)},
    [SAMPLE_OPERAND_MASK_ROWS] = {AT(mask_rows.data)},
    [SAMPLE_OPERAND_TEMPERATURE] = {AT(temperature.data)},
    [SAMPLE_OPERAND_K] = {AT(k.data)},
    [SAMPLE_OPERAND_TOP_P] = {AT(top_p.data)},
    [SAMPLE_OPERAND_MIN_P] = {AT(min_p.data)},
    [SAMPLE_OPERAND_SEED] = {AT(seed.data)},
    [SAMPLE_OPERAND_STEP] = {AT(step.data)},
    [SAMPLE_OPERAND_UNIFORM] = {AT(uniform.data)},
    [SAMPLE_OPERAND_INDICES] = {AT(indices), .is_output = true},
    [SAMPLE_OPERAND_VALUES] = {AT(values), .is_output = true},
    [SAMPLE_OPERAND_LOGPROBS] = {AT(logprobs), .is_output = true},
    [SAMPLE_OPERAND_COUNTS] = {AT(counts), .is_output = true},
    [SAMPLE_OPERAND_LOGSUMEXP] = {AT(logsumexp), .is_output = true},
};

/* It points into itself, and so must not move. */
struct sample_piece {
    struct piece base;
    gputopk_sample_job job;
};

static struct layout setting_layout(const gputopk_setting *setting)
{
    return (struct layout){gputopk_dtype_size(setting->dtype), setting->shared ? 0 : 1, 1};
}

static struct layout layout_of(const gputopk_sample_job *job, enum sample_operand operand)
{
    switch (operand) {
    case SAMPLE_OPERAND_DATA:
        return data_layout(job->dtype, job->n, job->row_stride, &job->offsets, job->packed_size);
    case SAMPLE_OPERAND_MASK:
        return masks_layout(job->n, job->mask_stride, &job->mask_rows, job->mask_count);
    case SAMPLE_OPERAND_OFFSETS:
        return integers_layout(job->offsets.dtype, 1, 2);
    case SAMPLE_OPERAND_MASK_ROWS:
        return integers_layout(job->mask_rows.dtype, 1, 1);
    case SAMPLE_OPERAND_TEMPERATURE:
        return setting_layout(&job->temperature);
    case SAMPLE_OPERAND_K:
        return setting_layout(&job->k);
    case SAMPLE_OPERAND_TOP_P:
        return setting_layout(&job->top_p);
    case SAMPLE_OPERAND_MIN_P:
        return setting_layout(&job->min_p);
    case SAMPLE_OPERAND_SEED:
        return setting_layout(&job->seed);
    case SAMPLE_OPERAND_STEP:
        return setting_layout(&job->step);
    case SAMPLE_OPERAND_UNIFORM:
        return setting_layout(&job->uniform);
    case SAMPLE_OPERAND_INDICES:
    case SAMPLE_OPERAND_COUNTS:
        return integers_layout(job->index_dtype, 1, 1);
    case SAMPLE_OPERAND_VALUES:
    case SAMPLE_OPERAND_LOGPROBS:
    case SAMPLE_OPERAND_LOGSUMEXP:
        return (struct layout){sizeof(float), 1, 1};
    case SAMPLE_OPERANDS: /* in place of a default, so that the compiler reports a missing case */
        break;
    }
    return (struct layout){0};
}

size_t sample_operand_size(const void *any_job, size_t operand)
{
    const gputopk_sample_job *job = any_job;
    return operand_address(&sample_operands[operand], job)
               ? layout_size(layout_of(job, (enum sample_operand)operand), job->rows)
               : 0;
}

/* As topk_cut_rows(), it leaves packed rows to be rebased. */
static void cut_rows(const struct piece *whole, int64_t first, int64_t count, struct sample_piece *piece)
{
    const gputopk_sample_job *all = whole->job;
    *piece = (struct sample_piece){.base = *whole, .job = *all};
    gputopk_sample_job *job = &piece->job;
    piece->base.job = job;
    piece->base.first_row = first;
    piece->base.row_count = job->rows = count;
    for (enum sample_operand i = 0; i < SAMPLE_OPERANDS; i++) {
        struct layout layout = layout_of(all, i);
        const void *array = operand_address(&sample_operands[i], all);
        operand_set_address(&sample_operands[i], job, layout_advance(layout, array, first * layout.stride));
    }
    piece->base.places[SAMPLE_OPERAND_OFFSETS] = NULL;
    if (job->offsets.data) {
        int64_t first_element = offset_at(&job->offsets, 0);
        job->packed_size = offset_at(&job->offsets, count) - first_element;
        job->data = layout_advance(layout_of(all, SAMPLE_OPERAND_DATA), job->data, first_element);
        job->n = count_min(job->n, job->packed_size);
    }
    if (job->mask_rows.data && count == 1) { /* a row by itself fits wherever its one mask does */
        job->mask = mask_of_row(all->mask, all->n, all->mask_stride, &all->mask_rows, all->mask_count, first);
        job->mask_rows.data = NULL;
        job->mask_stride = job->mask_count = 0;
    }
}

static size_t measure_rows(const struct piece *whole, int64_t first, int64_t count)
{
    struct sample_piece rows;
    cut_rows(whole, first, count, &rows);
    return piece_host_size(&rows.base);
}

gputopk_status sample_peek(struct cutter *cutter, const struct runner *runner, struct piece **piece,
                           struct failure *failure)
{
    const struct piece *whole = &cutter->task->whole;
    const gputopk_sample_job *job = whole->job;
    size_t shared_size =
        layout_of(job, SAMPLE_OPERAND_MASK).stride ? 0 : sample_operand_size(job, SAMPLE_OPERAND_MASK);
    int64_t count = rows_for_piece(cutter, runner, shared_size, measure_rows);

    struct sample_piece *next =
        malloc(sizeof *next + (job->offsets.data ? (size_t)(count + 1) * sizeof(int64_t) : 0));
    if (!next) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    cut_rows(whole, cutter->row, count, next);
    while (count > 1 && !runner_fits(runner, &next->base)) {
        count /= 2;
        cut_rows(whole, cutter->row, count, next);
    }
    offsets_rebase(&next->job.offsets, count, (int64_t *)(next + 1));
    if (count == 1 && row_keep_whole(runner, &next->base, failure) != GPUTOPK_OK) {
        free(next);
        return failure->status;
    }
    *piece = &next->base;
    return GPUTOPK_OK;
}

void sample_advance(struct cutter *cutter, struct piece *piece)
{
    cutter->row += piece->row_count;
}
