#include "server/engine/tuning.h"

#include "server/engine/thread.h"

const struct tuning tuning_default = {
    .tiny_ns = 3 * MICROSECOND_NS,
    .alone_ns = 50 * MICROSECOND_NS,
    .quick_ns = 100 * MICROSECOND_NS,
    .least_slice_ns = 40 * MICROSECOND_NS,
    .greatest_slice_ns = 500 * MICROSECOND_NS,

    .quick_size = 1 * MIB,
    .batch_size = 4 * MIB,
    .piece_size = 8 * MIB,
    .in_place_input_size = 128 * KIB,
    .in_place_output_size = 128 * KIB,
    .step_size = 16 * MIB,
    .lane_pinned_size = 4 * MIB,

    .cpu_elements_per_winner = 128,
    .gpu_elements_per_winner = 2048,
    .longest_gpu_row = GPUTOPK_GPU_MAX_N,
    .round_candidates = 1 << 18,

    .uncharged_size = 256 * KIB,
    .rest_ns = 2 * SECOND_NS,
};
