#include "kernels/topk/cpu/result.h"

#include "kernels/common/cast.h"
#include "kernels/topk/cpu/element.h"

/* Leaves only the winners in the list, in their final order. */
static void arrange(const struct window *window, struct candidates *list)
{
    uint32_t ordering = window->cpu_job->job.ordering;
    bool sorts = ordering != GPUTOPK_BY_INDEX && ordering != GPUTOPK_UNSORTED;
    bool reverses =
        window->cpu_job->backwards && (ordering == GPUTOPK_BY_INDEX || ordering == GPUTOPK_STABLE_SORTED);
    if ((reverses || !sorts) && list->count > window->k) {
        candidates_keep(list, window->k);
    }
    if (reverses) {
        candidates_reverse(list);
    }
    if (sorts) {
        candidates_sort(list, window->k);
    }
}

/* Each of these writes the winners to the output from entry `first`. */

SPECIALIZED void write_indices(void *indices, int64_t first, struct candidates list, size_t size)
{
    for (int64_t i = 0; i < list.count; i++) {
        element_set(indices, first + i, (uint64_t)list.items[i].index, size);
    }
}

/* Keys merge the zeros and the NaNs, so values are fetched by index. */
SPECIALIZED void write_values(void *values, int64_t first, struct candidates list, const void *data,
                              size_t size)
{
    for (int64_t i = 0; i < list.count; i++) {
        element_set(values, first + i, element_get(data, list.items[i].index, size), size);
    }
}

static void write_cast_values(const struct window *window, int64_t first, struct candidates list)
{
    const gputopk_job *job = &window->cpu_job->job;
    size_t value_size = gputopk_dtype_size(job->value_dtype);
    for (int64_t i = 0; i < list.count; i++) {
        uint64_t bits = CALL_FOR_SIZE(window->cpu_job->size, element_get, window->data, list.items[i].index);
        bits = cast_from_double(cast_to_double(bits, job->dtype) * job->value_scale, job->value_dtype);
        CALL_FOR_SIZE(value_size, element_set, job->values, first + i, bits);
    }
}

SPECIALIZED void fill(void *array, int64_t first, int64_t end, uint64_t bits, size_t size)
{
    for (int64_t i = first; array && i < end; i++) {
        element_set(array, i, bits, size);
    }
}

/* Pads the entries first..end-1. */
static void write_padding(const gputopk_job *job, int64_t first, int64_t end, size_t index_size)
{
    size_t value_size = gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype);
    CALL_FOR_SIZE(index_size, fill, job->indices, first, end, UINT64_MAX);
    CALL_FOR_SIZE(value_size, fill, job->values, first, end, job_pad_bits(job));
    fill(job->winner_ids, first, end, UINT64_MAX, sizeof *job->winner_ids);
}

void result_write(const struct window *window, struct candidates *list)
{
    const gputopk_job *job = &window->cpu_job->job;
    size_t index_size = job->index_dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    int64_t first = window->out.first;
    arrange(window, list);

    if (job->indices) {
        CALL_FOR_SIZE(index_size, write_indices, job->indices, first, *list);
    }
    if (job->values && job->value_dtype) {
        write_cast_values(window, first, *list);
    } else if (job->values) {
        CALL_FOR_SIZE(window->cpu_job->size, write_values, job->values, first, *list, window->data);
    }
    if (job->winner_ids) {
        write_values(job->winner_ids, first, *list, window->ids, sizeof *window->ids);
    }
    if (job->counts) {
        CALL_FOR_SIZE(index_size, element_set, job->counts, window->row, (uint64_t)list->count);
    }
    if (list->count < window->out.size) {
        write_padding(job, first + list->count, first + window->out.size, index_size);
    }
}
