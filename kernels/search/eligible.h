/* Which rows may win, for host and device. */
#ifndef KERNELS_SEARCH_ELIGIBLE_H
#define KERNELS_SEARCH_ELIGIBLE_H

#include "kernels/common/portable.h"
#include "kernels/search/job.h"

HOST_DEVICE bool search_list_has(const int64_t *numbers, struct search_list list, int64_t value)
{
    int64_t at = list.first;
    for (int64_t count = list.count; count > 1; count -= count / 2) {
        at += numbers[at + count / 2] <= value ? count / 2 : 0;
    }
    return list.count && numbers[at] == value;
}

HOST_DEVICE bool search_rule_holds(const struct search_rule *rule, const int64_t *numbers, int64_t value)
{
    return value >= rule->min && value <= rule->max &&
           (!rule->among.count || search_list_has(numbers, rule->among, value));
}

HOST_DEVICE bool search_filter_holds(const struct search_job *job, struct search_filter filter,
                                     const struct search_segment *segment, int64_t row)
{
    for (int32_t i = filter.first; i < filter.first + filter.count; i++) {
        const struct search_rule *rule = &job->rules[i];
        if (!search_rule_holds(rule, job->numbers,
                               segment->columns[rule->column * segment->capacity + row])) {
            return false;
        }
    }
    return true;
}

/* Whether the job's version has the row. */
HOST_DEVICE bool search_row_is_live(const struct search_job *job, const struct search_segment *segment,
                                    int64_t row)
{
#ifdef __CUDA_ARCH__
    return segment->ends[row] > job->version;
#else
    return __atomic_load_n(&segment->ends[row], __ATOMIC_RELAXED) > job->version;
#endif
}

#endif
