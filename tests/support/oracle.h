/* The answer that the contract prescribes, by a plain stable sort of each row. */
#ifndef TESTS_SUPPORT_ORACLE_H
#define TESTS_SUPPORT_ORACLE_H

#include <gputopk/kernels.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes the outputs of a valid job that lies in host memory, as gputopk_select_cpu() would. Where the
 * contract allows several answers this is the strictest: `sorted` and `unsorted` are stable_sorted, and an
 * unspecified tie-break prefers the smaller index. It aborts if memory runs out. */
void oracle_select(const gputopk_job *job);

/* Whether two elements of a row rank alike. */
bool oracle_ties(const gputopk_job *job, int64_t row, int64_t index, int64_t other_index);

/* The entries in a row of the result, and from one such row to the next. */
int64_t oracle_width(const gputopk_job *job);
int64_t oracle_out_stride(const gputopk_job *job);

/* The entries in each of the result's arrays, and those of one row. */
struct oracle_place {
    int64_t first;
    int64_t size;
};
int64_t oracle_entries(const gputopk_job *job);
struct oracle_place oracle_place(const gputopk_job *job, int64_t row);

/* Writes a row as n logits, with -inf for what is omitted or lies outside its window or mask. */
void oracle_logits(const gputopk_job *job, int64_t row, float *logits);

/* The bytes in one of the result's indices and values. */
size_t oracle_index_size(const gputopk_job *job);
size_t oracle_value_size(const gputopk_job *job);

/* Zeroed memory for `count` items, never NULL: it aborts if there is none. The caller frees it. */
void *oracle_allocate(int64_t count, size_t size);

#ifdef __cplusplus
}
#endif

#endif
