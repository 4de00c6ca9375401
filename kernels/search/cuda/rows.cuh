// From a row's number to the row.
#pragma once

#include "kernels/common/cuda/ptx.cuh"
#include "kernels/search/cuda/task.h"
#include "kernels/search/eligible.h"

namespace
{

constexpr uint32_t NO_ROW = ~0U;

DEVICE void begin_kernel(const search_task &task)
{
    prefetch_parameter(task);
    await_previous_kernel();
}

DEVICE uint32_t tiles_of(const search_task &task)
{
    return uint32_t(task.job.granules) * (SEARCH_GRANULE / SEARCH_TILE);
}

// The segment in which a row lies, or would if the last granule were full.
struct Cursor {
    uint32_t index;
    uint32_t first, end; // numbers of rows

    DEVICE Cursor(const search_task &task, uint32_t row) : index(0)
    {
        for (uint32_t count = uint32_t(task.job.segment_count); count > 1; count -= count / 2) {
            index += task.starts[index + count / 2] <= row / SEARCH_GRANULE ? count / 2 : 0;
        }
        first = task.starts[index] * SEARCH_GRANULE;
        end = task.starts[index + 1] * SEARCH_GRANULE;
    }

    DEVICE void advance(const search_task &task, uint32_t row)
    {
        while (row >= end) {
            first = end;
            end = task.starts[++index + 1] * SEARCH_GRANULE;
        }
    }

    DEVICE const search_segment &segment(const search_task &task) const { return task.job.segments[index]; }
};

struct Row {
    const void *vector; // NULL if the row cannot win
    int64_t id;
};

// A scan has applied the query's filter already.
DEVICE Row find_row(const search_task &task, const search_query &query, uint32_t number)
{
    const search_job &job = task.job;
    const Cursor cursor(task, number);
    const search_segment segment = cursor.segment(task);
    const int64_t row = number - cursor.first;
    if (row >= segment.rows) {
        return {};
    }
    const int64_t id = segment.columns[row];
    if (!search_row_is_live(&job, &segment, row) || search_list_has(job.numbers, query.excluded, id) ||
        (job.is_exhaustive && query.filter >= 0 &&
         !search_filter_holds(&job, job.filters[query.filter], &segment, row))) {
        return {nullptr, id};
    }
    return {static_cast<const char *>(segment.vectors) +
                row * job.space.dimension * search_element_size(job.space.dtype),
            id};
}

} // namespace
