#include "server/engine/slice.h"

#include "server/engine/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MASK_WORD_BITS = 32 };

static const size_t pointer_offsets[SLICE_ARRAYS] = {
    [ENGINE_DATA] = offsetof(gputopk_job, data),
    [ENGINE_MASK] = offsetof(gputopk_job, mask),
    [ENGINE_IDS] = offsetof(gputopk_job, ids),
    [ENGINE_INDICES] = offsetof(gputopk_job, indices),
    [ENGINE_VALUES] = offsetof(gputopk_job, values),
    [ENGINE_WINNER_IDS] = offsetof(gputopk_job, winner_ids),
    [ENGINE_COUNTS] = offsetof(gputopk_job, counts),
    [SLICE_OFFSETS] = offsetof(gputopk_job, offsets.data),
    [SLICE_STARTS] = offsetof(gputopk_job, starts.data),
    [SLICE_LENGTHS] = offsetof(gputopk_job, lengths.data),
    [SLICE_KS] = offsetof(gputopk_job, ks.data),
};

void *slice_array(const gputopk_job *job, int array)
{
    void *address = NULL;
    memcpy(&address, (const unsigned char *)job + pointer_offsets[array], sizeof address);
    return address;
}

void slice_set_array(gputopk_job *job, int array, const void *address)
{
    memcpy((unsigned char *)job + pointer_offsets[array], &address, sizeof address);
}

int64_t slice_width(const gputopk_job *job)
{
    return count_min(job->k, job->n);
}

/* How an array is laid out: `length` elements for each row, `stride` apart. Packed data and labels have no
 * stride, and all their elements count as one row's. */
struct layout {
    size_t element_size;
    int64_t stride;
    int64_t length;
};

static size_t index_size(uint32_t dtype)
{
    return dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

static struct layout layout_of(const gputopk_job *job, int array)
{
    bool packed = job->offsets.data != NULL;
    int64_t elements = packed ? job->packed_size : job->n;
    int64_t row_stride = job->row_stride ? job->row_stride : job->n;
    int64_t width = slice_width(job);
    switch (array) {
    case ENGINE_DATA:
        return (struct layout){gputopk_dtype_size(job->dtype), packed ? 0 : row_stride, elements};
    case ENGINE_MASK:
        return (struct layout){sizeof *job->mask, job->mask_stride,
                               (job->n + MASK_WORD_BITS - 1) / MASK_WORD_BITS};
    case ENGINE_IDS:
        return (struct layout){sizeof *job->ids, job->ids_stride, elements};
    case ENGINE_INDICES:
        return (struct layout){index_size(job->index_dtype), width, width};
    case ENGINE_VALUES:
        return (struct layout){gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype), width,
                               width};
    case ENGINE_WINNER_IDS:
        return (struct layout){sizeof *job->winner_ids, width, width};
    case ENGINE_COUNTS:
        return (struct layout){index_size(job->index_dtype), 1, 1};
    case SLICE_OFFSETS:
        return (struct layout){index_size(job->offsets.dtype), 1, 2};
    case SLICE_STARTS:
        return (struct layout){index_size(job->starts.dtype), 1, 1};
    case SLICE_LENGTHS:
        return (struct layout){index_size(job->lengths.dtype), 1, 1};
    default:
        return (struct layout){index_size(job->ks.dtype), 1, 1};
    }
}

size_t slice_array_size(const gputopk_job *job, int array)
{
    if (!slice_array(job, array) || !job->rows) {
        return 0;
    }
    struct layout layout = layout_of(job, array);
    return layout.length ? (size_t)((job->rows - 1) * layout.stride + layout.length) * layout.element_size
                         : 0;
}

struct slice_sizes slice_sizes(const struct slice *slice)
{
    struct slice_sizes sizes = {0};
    for (int array = 0; array < SLICE_ARRAYS; array++) {
        size_t size = slice_array_size(&slice->job, array);
        if (!slice->places[array]) {
            sizes.plain += size;
        } else if (slice->places[array]->on_gpu) {
            sizes.on_gpu += size;
        } else {
            sizes.pinned += size;
        }
    }
    return sizes;
}

size_t slice_host_size(const struct slice *slice)
{
    struct slice_sizes sizes = slice_sizes(slice);
    return sizes.plain + sizes.pinned;
}

size_t slice_cpu_working_size(const gputopk_job *job, unsigned threads)
{
    /* Each thread keeps up to twice k candidates of 16 bytes, and as many again to sort them through. Several
     * threads also copy theirs into one list. */
    size_t candidates = (size_t)count_min(job->n, 2 * slice_width(job) * (int64_t)threads);
    return candidates * (threads > 1 ? 64 : 32);
}

struct slice slice_of_task(const struct engine_task *task)
{
    struct slice slice = {.job = task->job, .nan_row = -1};
    memcpy(slice.places, task->places, sizeof task->places);
    if (slice.job.offsets.data && !slice.job.packed_size) {
        slice.job.data = NULL; /* or the kernels would take packed_size for forgotten */
    }
    return slice;
}

static void advance(gputopk_job *job, int array, int64_t elements)
{
    unsigned char *address = slice_array(job, array);
    if (address) {
        slice_set_array(job, array, address + (size_t)elements * layout_of(job, array).element_size);
    }
}

static int64_t offset_at(const gputopk_job *job, int64_t row)
{
    return job_column_at(&job->offsets, row, 0, INT64_MAX);
}

struct slice slice_rows(const struct slice *whole, int64_t first, int64_t count)
{
    struct slice slice = *whole;
    gputopk_job *job = &slice.job;
    job->rows = count;
    for (int array = 0; array < SLICE_ARRAYS; array++) {
        advance(job, array, first * layout_of(job, array).stride);
    }
    if (job->offsets.data) {
        advance(job, ENGINE_DATA, offset_at(job, 0));
        advance(job, ENGINE_IDS, offset_at(job, 0));
        job->packed_size = offset_at(job, count) - offset_at(job, 0);
        job->data = job->packed_size ? job->data : NULL;
        /* Short rows need not be planned as long as the longest, but their results are just as wide. */
        job->n = count_max(count_min(job->n, job->packed_size), slice_width(job));
    }
    return slice;
}

bool slice_rebase(struct slice *slice, int64_t **offsets)
{
    gputopk_job *job = &slice->job;
    *offsets = NULL;
    if (!job->offsets.data || offset_at(job, 0) == 0) {
        return true;
    }
    *offsets = malloc((size_t)(job->rows + 1) * sizeof **offsets);
    if (!*offsets) {
        return false;
    }
    for (int64_t row = 0; row <= job->rows; row++) {
        (*offsets)[row] = offset_at(job, row) - offset_at(job, 0);
    }
    job->offsets = (gputopk_column){*offsets, GPUTOPK_INT64};
    return true;
}

struct job_row slice_row_at(const struct slice *whole, int64_t row)
{
    gputopk_job job = whole->job;
    job.k = slice_width(&job);
    job.row_stride = layout_of(&job, ENGINE_DATA).stride;
    return job_row_at(&job, row);
}

struct slice slice_segment(const struct slice *whole, int64_t row, int64_t begin, int64_t length)
{
    struct job_row window = slice_row_at(whole, row);
    struct slice slice = *whole;
    gputopk_job *job = &slice.job;
    advance(job, ENGINE_DATA, window.first + begin);
    advance(job, ENGINE_IDS, window.first_id + begin);
    advance(job, ENGINE_MASK, row * job->mask_stride + begin / MASK_WORD_BITS);
    for (int array = ENGINE_INDICES; array < SLICE_ARRAYS; array++) {
        slice_set_array(job, array, NULL);
        slice.places[array] = NULL;
    }
    job->rows = 1;
    job->n = length;
    job->k = window.k;
    job->row_stride = job->mask_stride = job->ids_stride = job->packed_size = 0;
    return slice;
}

gputopk_status slice_run_on_cpu(struct slice *slice, unsigned threads, char *message)
{
    gputopk_job job = slice->job;
    slice->nan_row = -1;
    job.nan_row = job.nan == GPUTOPK_NAN_RAISE ? &slice->nan_row : NULL;
    gputopk_status status = gputopk_select_cpu(&job, 1, sizeof job, threads);
    if (status == GPUTOPK_OK) {
        return status;
    }
    return hub_explain(message, status == GPUTOPK_NO_MEMORY ? GPUTOPK_OVERLOADED : GPUTOPK_INTERNAL, "%s",
                       gputopk_kernels_error());
}
