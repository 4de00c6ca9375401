#include "kernels/topk/cpu/short_rows.h"

#include "kernels/topk/cpu/element.h"
#include "kernels/topk/job.h"

enum {
    MIN_ROWS = 4,
    MAX_COMPARISONS = 512, /* n * k */
};

bool short_rows_suit(const struct cpu_job *cpu_job)
{
    const gputopk_job *job = &cpu_job->job;
    bool is_short =
        job->rows >= MIN_ROWS && job->k && job->n <= ISA_SHORT_ROW && job->n * job->k <= MAX_COMPARISONS;
    bool all_may_win =
        !job->mask && !job->ids && !cpu_job->order.floor && !cpu_job->order.nothing_wins && !cpu_job->raises;
    return is_short && job_is_uniform(job) && all_may_win && !cpu_job->backwards &&
           job->ordering != GPUTOPK_BY_INDEX && !job->value_dtype;
}

/* `winners` is as isa.rank_rows() leaves it, for the rows from `first`. */
SPECIALIZED void write_rows(const gputopk_job *shared, const struct isa_rows *rows, int64_t first,
                            const void *winners, size_t index_size, size_t size)
{
    const gputopk_job job = *shared; /* which the stores below cannot alias */
    for (int64_t row = 0; row < rows->count; row++) {
        const void *data = element_at(job.data, (first + row) * job.row_stride, size);
        int64_t out = (first + row) * job.out_stride;
        for (int64_t place = 0; place < job.k; place++) {
            uint64_t index = element_get(element_at(winners, place, ISA_LINE_BYTES), row, size);
            if (job.indices) {
                element_set(job.indices, out + place, index, index_size);
            }
            if (job.values) {
                element_set(job.values, out + place, element_get(data, (int64_t)index, size), size);
            }
        }
        if (job.counts) {
            element_set(job.counts, first + row, (uint64_t)job.k, index_size);
        }
    }
}

void short_rows_select(const struct cpu_job *cpu_job, int64_t first, int64_t end)
{
    const gputopk_job *job = &cpu_job->job;
    const size_t size = cpu_job->size;
    const int64_t lanes = (int64_t)(ISA_LINE_BYTES / size);
    unsigned char winners[ISA_SHORT_ROW][ISA_LINE_BYTES];
    for (; first < end; first += lanes) {
        struct isa_rows rows = {.data = element_at(job->data, first * job->row_stride, size),
                                .stride = job->row_stride,
                                .count = end - first < lanes ? end - first : lanes,
                                .n = job->n,
                                .k = job->k};
        cpu_job->isa->rank_rows(&cpu_job->order, &rows, winners, size);
        if (job->index_dtype == GPUTOPK_INT32) {
            CALL_FOR_SIZE(size, write_rows, job, &rows, first, winners, sizeof(int32_t));
        } else {
            CALL_FOR_SIZE(size, write_rows, job, &rows, first, winners, sizeof(int64_t));
        }
    }
}
