/* Reading a caller's job: checking it, filling in its defaults, and finding each of its rows. */
#ifndef KERNELS_TOPK_JOB_H
#define KERNELS_TOPK_JOB_H

#include "kernels/common/portable.h"

#include <gputopk/kernels.h>

#include <stdbool.h>

/* Checks jobs[index], which the caller compiled as `job_size` bytes, and copies it with its defaults spelt
 * out: `k` is at most n, `row_stride`, `index_dtype` and `value_scale` are set, so are
 * `out_stride` without `out_offsets` and `mask_stride` with `mask_rows`, and `tie_break` names one of the two
 * preferences. */
C_LINKAGE gputopk_status job_read(const gputopk_job *jobs, size_t index, size_t job_size, gputopk_job *job);

/* Its two steps, which serve other kinds of job too. The first copies into a struct of `size` bytes, and the
 * second checks and spells out. `index` names the job in a message. */
C_LINKAGE gputopk_status job_copy(const void *jobs, size_t index, size_t job_size, void *job, size_t size);
C_LINKAGE gputopk_status job_accept(gputopk_job *job, size_t index);

/* Checks that the rows can be read as logits, which `purpose` needs. */
C_LINKAGE gputopk_status job_check_logits(const gputopk_job *job, size_t index, const char *purpose);

/* The bits of a value that pads the result. */
C_LINKAGE uint64_t job_pad_bits(const gputopk_job *job);

static inline bool job_is_aligned(const void *pointer, size_t size)
{
    return (uintptr_t)pointer % size == 0;
}

/* Whether all rows have the same window and k. */
static inline bool job_is_uniform(const gputopk_job *job)
{
    return !job->offsets.data && !job->starts.data && !job->lengths.data && !job->ks.data &&
           !job->out_offsets.data;
}

/* Bytes in an element of a job that job_read() has accepted. */
static inline size_t job_element_size(const gputopk_job *job)
{
    size_t size = gputopk_dtype_size(job->dtype);
    return size ? size : 1;
}

/* Whether the winners are listed in another order than the one that chooses them. */
HOST_DEVICE bool job_is_rearranged(const gputopk_job *job)
{
    return job->ordering == GPUTOPK_BY_INDEX ||
           (job->ordering == GPUTOPK_STABLE_SORTED && job->tie_break == GPUTOPK_PREFER_LARGER_INDEX);
}

/* One row of a job that job_read() has filled in. Whatever the columns hold, it lies within the data. */
struct job_row {
    int64_t first;    /* position of the row's first element in the job's data */
    int64_t first_id; /* and of its first label in the job's ids */
    int64_t start;    /* the window, counted from the row's first element */
    int64_t length;
    int64_t k;
};

/* An entry of a column that is present, clamped to low..high. */
HOST_DEVICE int64_t job_column_at(const gputopk_column *column, int64_t row, int64_t low, int64_t high)
{
    int64_t value = column->dtype == GPUTOPK_INT32 ? ((const int32_t *)column->data)[row]
                                                   : ((const int64_t *)column->data)[row];
    if (value < low) {
        return low;
    }
    return value > high ? high : value;
}

HOST_DEVICE struct job_row job_row_at(const gputopk_job *job, int64_t index)
{
    struct job_row row = {index * job->row_stride, index * job->ids_stride, 0, job->n, job->k};
    if (job->offsets.data) {
        row.first = job_column_at(&job->offsets, index, 0, job->packed_size);
        row.first_id = row.first;
        int64_t size = job_column_at(&job->offsets, index + 1, row.first, job->packed_size) - row.first;
        row.length = size < job->n ? size : job->n;
    }
    if (job->starts.data) {
        row.start = job_column_at(&job->starts, index, 0, row.length);
        row.length -= row.start;
    }
    if (job->lengths.data) {
        row.length = job_column_at(&job->lengths, index, 0, row.length);
    }
    if (job->ks.data) {
        row.k = job_column_at(&job->ks, index, 0, job->k);
    }
    return row;
}

/* The number of a row's mask, or -1 if it has none. */
HOST_DEVICE int64_t job_mask_number(const gputopk_job *job, int64_t index)
{
    if (!job->mask) {
        return -1;
    }
    return job->mask_rows.data ? job_column_at(&job->mask_rows, index, -1, job->mask_count - 1) : index;
}

/* A row's mask, or NULL. */
HOST_DEVICE const uint32_t *job_mask_at(const gputopk_job *job, int64_t index)
{
    int64_t number = job_mask_number(job, index);
    return number >= 0 ? job->mask + number * job->mask_stride : NULL;
}

/* A row's entries in the result. It returns no more winners than these, whatever its k. */
struct job_out {
    int64_t first;
    int64_t size;
};

HOST_DEVICE struct job_out job_out_at(const gputopk_job *job, int64_t index)
{
    struct job_out out = {index * job->out_stride, job->k};
    if (job->out_offsets.data) {
        out.first = job_column_at(&job->out_offsets, index, 0, job->out_size);
        out.size = job_column_at(&job->out_offsets, index + 1, out.first, job->out_size) - out.first;
    }
    return out;
}

/* Stores an entry of `indices` or `counts`. */
HOST_DEVICE void job_store_index(const gputopk_job *job, void *array, int64_t at, int64_t value)
{
    if (job->index_dtype == GPUTOPK_INT32) {
        ((int32_t *)array)[at] = (int32_t)value;
    } else {
        ((int64_t *)array)[at] = value;
    }
}

#endif
