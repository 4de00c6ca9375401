/* What the steps of a selection share: a job that is ready to run, and a stretch of one of its rows. */
#ifndef KERNELS_TOPK_CPU_WINDOW_H
#define KERNELS_TOPK_CPU_WINDOW_H

#include "kernels/topk/cpu/isa.h"
#include "kernels/topk/job.h"

#include <stdatomic.h>

/* Threads share it, and change only `nan_row`. */
struct cpu_job {
    gputopk_job job; /* as job_read() leaves it */
    struct order order;
    const struct isa *isa;
    size_t size;             /* of an element */
    bool backwards;          /* the tie-break prefers the larger index */
    bool raises;             /* the dtype has NaNs, and one is an error */
    bool has_short_rows;     /* as short_rows_suit() says */
    _Atomic int64_t nan_row; /* the first that is known to hold a NaN; else `rows` */
};

/* The elements begin..end-1 of a row. Indices, pointers and mask all count from the row's first element. It
 * is read from the job's columns once, so it stays within the arrays whatever happens to those. */
struct window {
    struct cpu_job *cpu_job;
    int64_t row;
    const void *data;
    const uint32_t *mask; /* or NULL */
    const int64_t *ids;   /* or NULL */
    int64_t begin;
    int64_t end;
    int64_t k; /* at most the length of the row's whole window; 0 if nothing can win */
    struct job_out out;
};

/* The mask's bits for 1 to 64 elements from `first`. Higher bits are undefined. */
static inline uint64_t window_mask_bits(const struct window *window, int64_t first, int count)
{
    if (!window->mask) {
        return UINT64_MAX;
    }
    const uint32_t *words = window->mask + first / 32;
    int skipped = (int)(first % 32);
    uint64_t bits = words[0] >> skipped;
    for (int have = 32 - skipped; have < count; have += 32) {
        bits |= (uint64_t)(*++words) << have;
    }
    return bits;
}

/* How many elements, fewer than a line, lie before the first whole cache line. */
static inline int64_t window_head(const struct window *window)
{
    size_t size = window->cpu_job->size;
    uintptr_t address = (uintptr_t)window->data + (size_t)window->begin * size;
    return (int64_t)(-address % ISA_LINE_BYTES >> __builtin_ctzll(size));
}

#endif
