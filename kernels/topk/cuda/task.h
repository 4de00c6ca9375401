/* What the host hands to the kernels. All of it travels as kernel parameters, so that a launch needs no copy
 * and can be captured in a graph. */
#ifndef KERNELS_TOPK_CUDA_TASK_H
#define KERNELS_TOPK_CUDA_TASK_H

#include "kernels/common/order.h"
#include "kernels/topk/cuda/plan.h"

struct gpu_task {
    gputopk_job job;
    struct order order;
    struct gpu_plan plan;
    unsigned char *scratch;
    uint64_t pad_bits;

    int32_t direction; /* -1 for the smallest, else 1 */
    uint32_t tie_flip; /* all ones where the smaller index is preferred, else 0 */
    bool plain;        /* the job needs nothing that the kernels' plain copy leaves out */
};

/* As many as fit in the 4 KiB of parameters that every GPU takes. */
#define BATCH_TASKS (4080 / sizeof(struct gpu_task))

/* For the kernels that have a pool. Block (x, y) works on tasks[y]. */
struct batch {
    struct gpu_task tasks[BATCH_TASKS];
    bool second_round;
};

/* For the wide regime. Block (x, y) works on chunk x of row first_row + y. */
struct wave {
    struct gpu_task task;
    struct wide_plan wide;
    uint32_t first_row;
    uint32_t source; /* which of the two buffers holds the candidates */
    uint32_t shift;  /* the lowest bit, in a pair, of the digit to sort or search by */
    uint32_t bits;   /* and the digit's width */
    bool second_round;
    bool winners_only; /* the sort is of the first k candidates */
};

/* For `logsumexp`. Block (x, y) works on jobs[y]. */
struct sum_batch {
    struct logit_plan plan;
    gputopk_job jobs[BATCH_TASKS];
};

enum kernel_id {
    /* An enum team_kind names the kernel in which such teams take whole rows. */
    KERNEL_SURVEY = TEAM_KINDS,
    KERNEL_SLICES,
    KERNEL_MERGE,
    KERNEL_ENLIST,
    KERNEL_SAMPLE,
    KERNEL_FILTER,
    KERNEL_SEARCH,
    KERNEL_LINE_UP,
    KERNEL_GATHER,
    KERNEL_COUNT_DIGITS,
    KERNEL_SCAN_DIGITS,
    KERNEL_SCATTER,
    KERNEL_SCATTER_AND_EMIT,
    KERNEL_EMIT,
    KERNEL_SUM_LOGITS, /* from here on, they serve every dtype and count as of LOGIT_KERNEL_WIDTH */
    KERNEL_DRAW_FROM_LISTS,
    KERNEL_DRAW_FROM_ROWS,
    KERNEL_DRAW_FROM_FEW_ROWS, /* the same, with twice the registers */
    KERNEL_IDS
};

/* Each .cu file is compiled once for each element width, and enters its kernels in a table by kernel_id. */
#define KERNEL_FILES(X, width)                                                                               \
    X(short_rows, width)                                                                                     \
    X(rows, width) X(columns, width) X(slices, width) X(wide_filter, width) X(wide_sort, width)
#define LOGIT_KERNEL_WIDTH 4
#define LOGIT_KERNEL_FILES(X) X(logsumexp, 4) X(lists, 4) X(whole_rows, 4) /* these only once */
#define KERNEL_LISTER(file, width) list_##file##_kernels_##width
#define KERNEL_DECLARE_LISTER(file, width) C_LINKAGE void KERNEL_LISTER(file, width)(const void **kernels);
KERNEL_FILES(KERNEL_DECLARE_LISTER, 1)
KERNEL_FILES(KERNEL_DECLARE_LISTER, 2)
KERNEL_FILES(KERNEL_DECLARE_LISTER, 4)
KERNEL_FILES(KERNEL_DECLARE_LISTER, 8)
LOGIT_KERNEL_FILES(KERNEL_DECLARE_LISTER)
#define KERNEL_DEFINE_LISTER(file, width) void KERNEL_LISTER(file, width)(const void **kernels)

#endif
