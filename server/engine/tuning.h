/* The sizes and times that shape the engine's work. None of them affects a result, so tests shrink them to
 * reach every path with small inputs. */
#ifndef SERVER_ENGINE_TUNING_H
#define SERVER_ENGINE_TUNING_H

#include "server/engine/engine.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

struct tuning {
    /* The CPU, in expected time on one thread. */
    uint64_t tiny_ns;  /* less than handing it to a thread would cost the loop */
    uint64_t alone_ns; /* what a loop with nothing else to do may run itself */
    uint64_t quick_ns; /* runs whole, on one thread */
    uint64_t least_slice_ns;
    uint64_t greatest_slice_ns;

    /* A GPU, in bytes of host memory. */
    size_t quick_size;          /* a task that joins a batch */
    size_t batch_size;          /* all the tasks of a batch */
    size_t piece_size;          /* small enough that the last piece's kernel, which no copy hides, is short */
    size_t in_place_input_size; /* an array that kernels read across the bus, to save a copy call */
    size_t in_place_output_size; /* less, since results are written in small, scattered bursts */
    size_t step_size;            /* pinned or copied in one call; a multiple of the page size */
    size_t lane_pinned_size;     /* each lane's own pinned memory, where the budget allows */

    /* Long rows. A segment has at least this many elements for each winner, so that merging costs little. */
    int64_t cpu_elements_per_winner;
    int64_t gpu_elements_per_winner;
    int64_t longest_gpu_row;
    int64_t round_candidates; /* gathered before they are merged, unless k asks for more */

    size_t uncharged_size; /* working memory that a thread may use without asking the budget */
    uint64_t rest_ns;      /* a lane that is idle this long gives back the GPU memory that it grew by */
};

extern const struct tuning tuning_default;

/* engine_create(), which passes &tuning_default. */
gputopk_status engine_create_tuned(const struct engine_config *config, const struct tuning *tuning,
                                   struct engine **engine, char message[ENGINE_MESSAGE_SIZE]);

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t size_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static inline int64_t count_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t count_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
