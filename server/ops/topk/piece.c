#include "server/ops/topk/piece.h"

const struct operand topk_operands[TOPK_OPERANDS] = {
    [TOPK_OPERAND_DATA] = {.pointer_at = offsetof(gputopk_job, data)},
    [TOPK_OPERAND_MASK] = {.pointer_at = offsetof(gputopk_job, mask)},
    [TOPK_OPERAND_IDS] = {.pointer_at = offsetof(gputopk_job, ids)},
    [TOPK_OPERAND_OFFSETS] = {.pointer_at = offsetof(gputopk_job, offsets.data)},
    [TOPK_OPERAND_STARTS] = {.pointer_at = offsetof(gputopk_job, starts.data)},
    [TOPK_OPERAND_LENGTHS] = {.pointer_at = offsetof(gputopk_job, lengths.data)},
    [TOPK_OPERAND_KS] = {.pointer_at = offsetof(gputopk_job, ks.data)},
    [TOPK_OPERAND_MASK_ROWS] = {.pointer_at = offsetof(gputopk_job, mask_rows.data)},
    [TOPK_OPERAND_OUT_OFFSETS] = {.pointer_at = offsetof(gputopk_job, out_offsets.data)},
    [TOPK_OPERAND_INDICES] = {.pointer_at = offsetof(gputopk_job, indices), .is_output = true},
    [TOPK_OPERAND_VALUES] = {.pointer_at = offsetof(gputopk_job, values), .is_output = true},
    [TOPK_OPERAND_WINNER_IDS] = {.pointer_at = offsetof(gputopk_job, winner_ids), .is_output = true},
    [TOPK_OPERAND_COUNTS] = {.pointer_at = offsetof(gputopk_job, counts), .is_output = true},
    [TOPK_OPERAND_LOGSUMEXP] = {.pointer_at = offsetof(gputopk_job, logsumexp), .is_output = true},
};

/* Of an array with an entry for each winner. */
static struct layout winners_layout(const gputopk_job *job, uint32_t dtype)
{
    size_t size = gputopk_dtype_size(dtype ? dtype : GPUTOPK_INT64);
    return job->out_offsets.data ? (struct layout){size, 0, job->out_size}
                                 : (struct layout){size, topk_width(job), topk_width(job)};
}

static struct layout layout_of(const gputopk_job *job, enum topk_operand operand)
{
    switch (operand) {
    case TOPK_OPERAND_DATA:
        return data_layout(job->dtype, job->n, job->row_stride, &job->offsets, job->packed_size);
    case TOPK_OPERAND_MASK:
        return masks_layout(job->n, job->mask_stride, &job->mask_rows, job->mask_count);
    case TOPK_OPERAND_IDS:
        return integers_layout(GPUTOPK_INT64, job->ids_stride, job->offsets.data ? job->packed_size : job->n);
    case TOPK_OPERAND_OFFSETS:
        return integers_layout(job->offsets.dtype, 1, 2);
    case TOPK_OPERAND_STARTS:
        return integers_layout(job->starts.dtype, 1, 1);
    case TOPK_OPERAND_LENGTHS:
        return integers_layout(job->lengths.dtype, 1, 1);
    case TOPK_OPERAND_KS:
        return integers_layout(job->ks.dtype, 1, 1);
    case TOPK_OPERAND_MASK_ROWS:
        return integers_layout(job->mask_rows.dtype, 1, 1);
    case TOPK_OPERAND_OUT_OFFSETS:
        return integers_layout(job->out_offsets.dtype, 1, 2);
    case TOPK_OPERAND_INDICES:
        return winners_layout(job, job->index_dtype);
    case TOPK_OPERAND_VALUES:
        return winners_layout(job, job->value_dtype ? job->value_dtype : job->dtype);
    case TOPK_OPERAND_WINNER_IDS:
        return winners_layout(job, GPUTOPK_INT64);
    case TOPK_OPERAND_COUNTS:
        return integers_layout(job->index_dtype, 1, 1);
    case TOPK_OPERAND_LOGSUMEXP:
        return (struct layout){sizeof *job->logsumexp, 1, 1};
    case TOPK_OPERANDS: /* in place of a default, so that the compiler reports a missing case */
        break;
    }
    return (struct layout){0};
}

size_t topk_operand_size(const void *any_job, size_t operand)
{
    const gputopk_job *job = any_job;
    return operand_address(&topk_operands[operand], job)
               ? layout_size(layout_of(job, (enum topk_operand)operand), job->rows)
               : 0;
}

size_t topk_shared_size(const gputopk_job *job)
{
    size_t size = layout_of(job, TOPK_OPERAND_MASK).stride ? 0 : topk_operand_size(job, TOPK_OPERAND_MASK);
    return size + (job->ids_stride || job->offsets.data ? 0 : topk_operand_size(job, TOPK_OPERAND_IDS));
}

static void *element_at(const gputopk_job *job, enum topk_operand operand, int64_t elements)
{
    return layout_advance(layout_of(job, operand), operand_address(&topk_operands[operand], job), elements);
}

static const uint32_t *mask_at(const gputopk_job *job, int64_t row)
{
    return mask_of_row(job->mask, job->n, job->mask_stride, &job->mask_rows, job->mask_count, row);
}

void topk_cut_rows(const struct piece *whole, int64_t first, int64_t count, struct topk_piece *piece)
{
    const gputopk_job *all = whole->job;
    *piece = (struct topk_piece){.base = *whole, .job = *all};
    gputopk_job *job = &piece->job;
    piece->base.job = job;
    piece->base.first_row = first;
    piece->base.row_count = job->rows = count;
    for (enum topk_operand i = 0; i < TOPK_OPERANDS; i++) {
        operand_set_address(&topk_operands[i], job, element_at(all, i, first * layout_of(all, i).stride));
    }
    piece->base.places[TOPK_OPERAND_OFFSETS] = piece->base.places[TOPK_OPERAND_OUT_OFFSETS] = NULL;
    if (job->out_offsets.data) {
        int64_t first_entry = offset_at(&job->out_offsets, 0);
        job->out_size = offset_at(&job->out_offsets, count) - first_entry;
        job->k = count_min(job->k, job->out_size);
        for (enum topk_operand i = TOPK_OPERAND_INDICES; i <= TOPK_OPERAND_WINNER_IDS; i++) {
            operand_set_address(&topk_operands[i], job, element_at(all, i, first_entry));
        }
    }
    if (job->offsets.data) {
        int64_t first_element = offset_at(&job->offsets, 0);
        job->packed_size = offset_at(&job->offsets, count) - first_element;
        job->data = job->packed_size ? element_at(job, TOPK_OPERAND_DATA, first_element) : NULL;
        job->ids = element_at(job, TOPK_OPERAND_IDS, first_element);
        /* Short rows need not be planned as long as the longest, but their results are just as wide. */
        job->n = count_max(count_min(job->n, job->packed_size), topk_width(job));
    }
    if (job->mask_rows.data && count == 1) { /* a row by itself fits wherever its one mask does */
        job->mask = mask_at(all, first);
        job->mask_rows.data = NULL;
        job->mask_stride = job->mask_count = 0;
    }
}

static int64_t greatest_step(const gputopk_column *offsets, int64_t rows)
{
    int64_t greatest = 0;
    for (int64_t row = 0; row < rows; row++) {
        greatest = count_max(greatest, offset_at(offsets, row + 1) - offset_at(offsets, row));
    }
    return greatest;
}

void topk_tighten(gputopk_job *job)
{
    if (job->out_offsets.data) {
        job->k = count_min(job->k, greatest_step(&job->out_offsets, job->rows));
        if (job->offsets.data) {
            job->n = count_max(count_min(job->n, greatest_step(&job->offsets, job->rows)), topk_width(job));
        }
    }
}

int64_t topk_row_width(const gputopk_job *job, int64_t row)
{
    return job->out_offsets.data ? offset_at(&job->out_offsets, row + 1) - offset_at(&job->out_offsets, row)
                                 : topk_width(job);
}

struct job_row topk_row_at(const gputopk_job *job, int64_t row)
{
    gputopk_job spelt_out = *job;
    spelt_out.k = topk_width(job);
    spelt_out.row_stride = layout_of(job, TOPK_OPERAND_DATA).stride;
    struct job_row window = job_row_at(&spelt_out, row);
    window.k = count_min(window.k, topk_row_width(job, row));
    return window;
}

gputopk_job topk_one_row(const gputopk_job *job, int64_t n, int64_t k)
{
    gputopk_job row = *job;
    for (enum topk_operand i = 0; i < TOPK_OPERANDS; i++) {
        operand_set_address(&topk_operands[i], &row, NULL);
    }
    row.rows = 1;
    row.n = n;
    row.k = k;
    row.row_stride = row.mask_stride = row.ids_stride = row.packed_size = row.mask_count = row.out_size = 0;
    return row;
}

void topk_cut_segment(const struct piece *whole, int64_t row, int64_t begin, int64_t length,
                      struct topk_piece *piece)
{
    const gputopk_job *job = whole->job;
    struct job_row window = topk_row_at(job, row);
    const uint32_t *mask = mask_at(job, row);
    *piece = (struct topk_piece){
        .base = {.operation = whole->operation, .job = &piece->job, .first_row = row, .row_count = 1},
        .job = topk_one_row(job, length, window.k),
        .begin = begin,
    };
    piece->job.data = element_at(job, TOPK_OPERAND_DATA, window.first + begin);
    piece->job.mask = mask ? mask + begin / MASK_WORD_BITS : NULL;
    piece->job.ids = element_at(job, TOPK_OPERAND_IDS, window.first_id + begin);
    for (size_t i = TOPK_OPERAND_DATA; i <= TOPK_OPERAND_IDS; i++) {
        piece->base.places[i] = whole->places[i];
    }
}
