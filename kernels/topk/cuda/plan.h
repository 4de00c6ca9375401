/* How a job runs on a GPU: a pure function of the job's sizes and the device, with no CUDA in it.
 *
 * Every regime finds a *bound* that at least k elements of a row reach, keeps those *survivors*, and sorts
 * them. A *team* is the threads that do so together, and its *pool* is the shared memory that holds the
 * survivors. */
#ifndef KERNELS_TOPK_CUDA_PLAN_H
#define KERNELS_TOPK_CUDA_PLAN_H

#include "kernels/common/cuda/sizes.h"
#include "kernels/topk/guess.h"

#include <gputopk/kernels.h>

#include <stdbool.h>

#define STREAM_TILE_SIZE 4 /* vectors that a thread loads at a time */

#define SLICE_THREADS 512
#define SLICE_BLOCKS 2 /* on a multiprocessor */
#define SLICE_RECORD_BYTES 64
#define SURVEY_BLOCKS 32
#define STATIC_SHARED_BYTES (SLICE_THREADS * 4) /* the most that a kernel needs beside its pool */

/* Each team is a kernel: X(name, threads, load, teams in a block, blocks on a multiprocessor). */

/* For REGIME_SHORT. The load is the most elements that a thread holds. */
#define SHORT_TEAMS(X)                                                                                       \
    X(TEAM_QUARTER_WARP, 8, 32, 16, 8)                                                                       \
    X(TEAM_HALF_WARP, 16, 32, 8, 8)                                                                          \
    X(TEAM_WHOLE_WARP, 32, 32, 4, 8)
#define SHORT_ELEMENTS(load, element_size) ((element_size) == 8 ? (load) / 2 : (load))

/* For REGIME_COLUMNS. The load is the vectors that a thread has in flight. */
#define COLUMN_LOAD 8
#define THREAD_COLUMNS 8 /* or more */
#define COLUMN_TEAMS(X)                                                                                      \
    X(TEAM_FEW_COLUMNS, 256, COLUMN_LOAD, 1, 4)                                                              \
    X(TEAM_MANY_COLUMNS, 512, COLUMN_LOAD, 1, 2)                                                             \
    X(TEAM_MOST_COLUMNS, 1024, COLUMN_LOAD, 1, 1)

/* For the other regimes with a pool. A team with a load is *resident*: it holds a whole row in registers,
 * that many vectors in each thread, though never more than 32 elements. The others stream through the row. */
#define ROW_TEAMS(X)                                                                                         \
    X(TEAM_RESIDENT_WARP, 32, 2, 4, 10)                                                                      \
    X(TEAM_RESIDENT_BLOCK, 128, 8, 1, 8)                                                                     \
    X(TEAM_SMALL_BLOCK, 128, 0, 1, 8)                                                                        \
    X(TEAM_MEDIUM_BLOCK, 256, 0, 1, 4)                                                                       \
    X(TEAM_LARGE_BLOCK, SLICE_THREADS, 0, 1, SLICE_BLOCKS)
#define RESIDENT_VECTORS(load, element_size) ((load) < 2 * (element_size) ? (load) : 2 * (element_size))

#define PLAN_TEAMS(X) SHORT_TEAMS(X) COLUMN_TEAMS(X) ROW_TEAMS(X)

#define PLAN_TEAM_NAME(name, ...) name,
enum team_kind { TEAM_ANY, PLAN_TEAMS(PLAN_TEAM_NAME) TEAM_KINDS };
#undef PLAN_TEAM_NAME

struct team_shape {
    uint32_t threads;
    uint32_t load;
    uint32_t teams_per_block;
    uint32_t blocks_per_multiprocessor;
};

C_LINKAGE struct team_shape team_shape_of(enum team_kind team);

#define WIDE_THREADS 512
#define WIDE_TILE_VECTORS(element_size) (WIDE_THREADS * ((element_size) == 1 ? 2 : 4))
#define WIDE_FILTER_BLOCKS 3 /* on a multiprocessor */
#define WIDE_ENLIST_EACH 8
#define WIDE_MAX_GROUPS 32
#define WIDE_MAX_CHUNKS 512
#define WIDE_SORT_DIGITS 256
#define WIDE_SORT_TILE_BYTES 32768
#define WIDE_PLACE_BYTES 12
#define WIDE_SEARCH_BITS 11
#define WIDE_STATE_BYTES (64 + (4 << WIDE_SEARCH_BITS))

enum regime {
    REGIME_ANY,
    REGIME_SHORT,   /* part of a warp for each row, with no pool */
    REGIME_COLUMNS, /* a block or a cluster for each row, with a certain bound from column maxima */
    REGIME_ROWS,    /* a team for each row; one that streams guesses its bound from a sample */
    REGIME_SLICES,  /* several teams take a *slice* of each row, and one more merges their survivors */
    REGIME_RAGGED,  /* a team for each row, which hands a long one over to slices */
    REGIME_WIDE     /* for a k that no pool can hold: the survivors are kept and sorted in scratch */
};

struct gpu_traits {
    uint32_t multiprocessors;
    uint32_t shared_bytes;   /* the most that a block may have */
    uint32_t cluster_blocks; /* the most that a cluster may have; 0 or 1 where there are none */
    bool early_launch;       /* a kernel may be set up while the one before it still runs */
};

/* See logit_plan.h. */
struct logit_plan {
    uint32_t rows;
    uint32_t blocks;     /* for each row */
    uint32_t threads;    /* of a block */
    uint32_t held_quads; /* that each thread has room for in shared memory */
    uint32_t shortlist;  /* logits that a block has room to list there, when it draws */
    bool takes_top;      /* `logsumexp` takes the greatest logit from the selection, and reads the row once */
};

/* What tests may impose, where the job allows it. Zero leaves a choice to the plan. */
struct plan_wishes {
    enum regime regime;
    enum team_kind team;
    enum guessing guessing;
    uint32_t slices; /* or the blocks of a cluster */
    uint32_t capacity;
    uint32_t wave_rows;
    struct logit_plan logits;
    bool second_round;
    bool survey;
};

/* Positions in the job's scratch, in bytes. Each array has a part for each row of a wave. */
struct wide_plan {
    uint32_t wave_rows;  /* rows that share the scratch at a time */
    uint32_t candidates; /* pairs that a row's buffer holds */
    uint32_t groups;     /* samples of a row; 0 where all of it fits */
    uint32_t pieces;     /* a row's tiles, and its head and tail */
    uint32_t filter_chunks;
    uint32_t sort_chunks;
    size_t states, guesses, places, digit_counts, digit_totals, buffers[2];
};

struct gpu_plan {
    enum regime regime;
    enum team_kind team; /* of whole rows; slices always have the large block */
    enum guessing guessing;
    uint32_t capacity;     /* pairs that a pool holds */
    uint32_t room;         /* and that it keeps when it cuts or sorts; k or more */
    uint32_t shared_bytes; /* for each team; in the ragged regime, enough for a slice's */
    uint32_t index_shift;
    uint32_t cluster_blocks; /* 1 outside the column regime */
    bool one_column_each;    /* k is so small that a thread's best column stands for all of its own */
    bool prefetch; /* a team asks for its whole row at once, to keep memory busy while others sort */
    struct sampling sampling; /* no vectors: rows differ, and the device works it out for each */
    bool surveyed;            /* a kernel before the slices takes the sample, with a block for each group */

    uint32_t slices;       /* for each row, or in the ragged regime for a row at the most */
    uint32_t slice_length; /* ragged: elements for each slice */
    uint32_t slots;        /* slices in all */
    bool second_round;     /* slices redo a row whose guess failed; otherwise the merging team does */
    size_t records, survivors;
    size_t scratch_bytes;
};

/* The start of every job's scratch that has one. */
struct scratch_header {
    unsigned long long nan_row;
    uint32_t claimed_slots;
    uint32_t unused;
};

/* Plans a job that job_read() has filled in. `wide` is set for the wide regime only. */
C_LINKAGE void plan_job(const gputopk_job *job, const struct gpu_traits *gpu,
                        const struct plan_wishes *wishes, struct gpu_plan *plan, struct wide_plan *wide);

#endif
