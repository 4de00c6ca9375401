/* The geometry of a job: how large its operands are, and the smaller jobs that can be cut from it. Measuring
 * and cutting read no operand but the columns, so the others may lie on a GPU. */
#ifndef SERVER_OPS_TOPK_PIECE_H
#define SERVER_OPS_TOPK_PIECE_H

#include "kernels/topk/job.h"
#include "server/base/sizes.h"
#include "server/ops/rows.h"
#include "server/ops/topk/operation.h"

/* Segments start on a word of the mask. */
enum { SEGMENT_ALIGNMENT = MASK_WORD_BITS };

/* Some whole rows, which write their own part of the result; or a segment of one long row, whose winners go
 * to a merge. It points into itself, and so must not move. */
struct topk_piece {
    struct piece base;
    gputopk_job job;

    struct merge *merge; /* NULL for whole rows */
    int64_t begin;       /* a segment's first element, within the row */
    int64_t start;       /* what a segment's `starts` points to */
};

extern const struct operand topk_operands[TOPK_OPERANDS];

size_t topk_operand_size(const void *job, size_t operand);

/* The bytes of the masks and labels that all rows share. */
size_t topk_shared_size(const gputopk_job *job);

/* The most entries in a row of the result. */
static inline int64_t topk_width(const gputopk_job *job)
{
    return count_min(job->k, job->n);
}

/* The entries in one row of the result. */
int64_t topk_row_width(const gputopk_job *job, int64_t row);

/* Rows keep their place in `offsets` and `out_offsets`, which no longer count from the piece's arrays unless
 * `first` is 0. Such a piece can be measured, but both need offsets_rebase() before it is run. They count as
 * plain memory, as their rebased copies are. */
void topk_cut_rows(const struct piece *whole, int64_t first, int64_t count, struct topk_piece *piece);

/* Where the result is packed, lowers k and n to what the job's own rows need, since working memory follows
 * them. It looks at every row. */
void topk_tighten(gputopk_job *job);

/* The window and k of one row. */
struct job_row topk_row_at(const gputopk_job *job, int64_t row);

/* A job of one row with the same options, and no operands yet. */
gputopk_job topk_one_row(const gputopk_job *job, int64_t n, int64_t k);

/* Elements `begin` to `begin + length` of a row, as a job of one row with that row's k and no outputs.
 * `begin` is a multiple of SEGMENT_ALIGNMENT. */
void topk_cut_segment(const struct piece *whole, int64_t row, int64_t begin, int64_t length,
                      struct topk_piece *piece);

#endif
