/* The numbers by which the plan chooses among ways that are all correct. They were measured on an H100, with
 * the families, workloads and sweep of tests/bench, and serve other GPUs too: counts of blocks and rows are
 * given for each multiprocessor. */
#ifndef KERNELS_TOPK_CUDA_TUNING_H
#define KERNELS_TOPK_CUDA_TUNING_H

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

static const struct {
    /* From so many rows for each multiprocessor on, throughput counts and not the time of one row. */
    uint64_t crowd_rows;

    struct {
        uint64_t light_load;    /* elements for each lane that cost less time than a sorting step */
        uint64_t packing_warps; /* that must be left if more rows share a warp, */
        uint64_t cheap_merging_warps, merging_warps; /* and if a group then has fewer than 2k lanes */
    } short_rows;

    struct {
        uint64_t least_length;
        uint64_t large_k; /* from here on, winners that lie together mislead a sample badly */

        /* In a job above `cached_bytes`, the second reading goes to memory. That pays only for a large k, in
         * rows of at most `uncached_bytes` that are not dense. A dense row has `dense_bytes` or more, in
         * elements of 4 bytes or more, of which over one in `dense_share` wins. */
        uint64_t cached_bytes, uncached_bytes, dense_bytes, dense_share;

        /* What one block may have to read. It is less if the blocks fill at most `lone_percent` of the
         * device. */
        uint64_t most_block_bytes, most_lone_block_bytes, lone_percent;

        /* Clusters. */
        uint64_t cluster_row_bytes; /* the least that repays their messages */
        uint64_t least_block_bytes;
        uint64_t cluster_pairs; /* their least pool, since their bound is looser */

        /* Teams, by k and the bytes that a block reads. */
        uint64_t few_k, few_bytes; /* the most for TEAM_FEW_COLUMNS, if each block has a multiprocessor; */
        uint64_t sharing_few_k, sharing_few_bytes; /* if blocks share them; */
        uint64_t queueing_few_k;                   /* and if larger ones would queue for them */
        uint64_t heavy_k, heavy_bytes;             /* the least for TEAM_MOST_COLUMNS, */
        uint64_t queueing_heavy_bytes;             /* and if rows queue */
    } columns;

    /* The greatest k, and length in elements or tiles, for each team that takes whole rows, alone or in a
     * crowd. */
    struct {
        uint64_t warp_k, warp_crowd_length;
        uint64_t resident_k;
        uint64_t small_k, small_crowd_k, small_crowd_tiles;
        uint64_t medium_k, medium_tiles;
        uint64_t prefetch_above_k, prefetch_tiles; /* when a team in a crowd asks for its whole row at once */
    } rows;

    struct {
        uint64_t least_tiles; /* of a row that is sliced */
        uint64_t light_bytes; /* up to which a few rows get one slice for each multiprocessor, not two */
        uint64_t most_length; /* of a slice in the ragged regime */
        uint64_t most_bytes_to_redo; /* by one team, which takes a few hundred microseconds */
        uint64_t least_vectors_to_survey;
    } slices;

    struct {
        uint64_t wave_bytes; /* of scratch, for the rows in progress */
    } wide;

    struct {
        uint32_t least_block_quads;      /* that repay a larger cluster */
        uint32_t lone_thread_quads;      /* for a thread, if its block has a multiprocessor to itself, */
        uint32_t thread_quads;           /* and if not */
        uint32_t shortlist_thread_quads; /* the most, so that small blocks leave room for many others */
        uint32_t most_rows_to_spread;    /* by blocks with idle warps, when they draw from lists */

        /* Above both, `logsumexp` would rather wait for the selection's top than read twice. */
        uint64_t cached_bytes;
        uint32_t short_block_quads;

        /* Where only the device knows k. A row with a greater one is taken whole. */
        uint32_t list_size_for_any_k;
    } logits;

    /* A batch's grid is as wide as its widest task, so a task with more blocks goes alone. */
    uint64_t most_blocks_to_batch;
} tuning = {
    .crowd_rows = 8,
    .short_rows = {.light_load = 8, .packing_warps = 4, .cheap_merging_warps = 16, .merging_warps = 36},
    .columns =
        {
            .least_length = 4096,
            .large_k = 256,
            .cached_bytes = 64 * MIB,
            .uncached_bytes = 800 * KIB,
            .dense_share = 24,
            .dense_bytes = 96 * KIB,
            .most_block_bytes = 768 * KIB,
            .most_lone_block_bytes = 384 * KIB,
            .lone_percent = 37,
            .cluster_row_bytes = 56 * KIB,
            .least_block_bytes = 10 * KIB,
            .cluster_pairs = 3072,
            .few_k = 256,
            .few_bytes = 32 * KIB,
            .sharing_few_k = 512,
            .sharing_few_bytes = 256 * KIB,
            .queueing_few_k = 1280,
            .heavy_k = 1024,
            .heavy_bytes = 160 * KIB,
            .queueing_heavy_bytes = 448 * KIB,
        },
    .rows =
        {
            .warp_k = 24,
            .warp_crowd_length = 256,
            .resident_k = 96,
            .small_k = 128,
            .small_crowd_k = 512,
            .small_crowd_tiles = 8,
            .medium_k = 1024,
            .medium_tiles = 16,
            .prefetch_above_k = 256,
            .prefetch_tiles = 4,
        },
    .slices =
        {
            .least_tiles = 3,
            .light_bytes = 24 * MIB,
            .most_length = 1 << 21,
            .most_bytes_to_redo = 16 * MIB,
            .least_vectors_to_survey = 1 << 21,
        },
    .wide = {.wave_bytes = 128 * MIB},
    .logits = {.least_block_quads = 1024,
               .lone_thread_quads = 4,
               .thread_quads = 8,
               .shortlist_thread_quads = 5,
               .most_rows_to_spread = 4,
               .cached_bytes = 40 * MIB,
               .short_block_quads = 256,
               .list_size_for_any_k = 128},
    .most_blocks_to_batch = 1024,
};

#endif
