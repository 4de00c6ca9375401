/* One stream of a GPU with the memory that goes with it, driven by one thread from a run's first byte to its
 * last. Streams work side by side, which is how one run's copies overlap another's kernels.
 *
 * Each operand of a run reaches the kernels in one of three ways:
 *
 *     in place       it lies on the GPU, or is pinned and small
 *     staged         it is plain and small, so the host copies it to or from the stream's pinned memory
 *     in the arena   it is large, so it is copied to or from the stream's memory on the GPU
 *
 * The staging area and the arena are reused from run to run. Nothing that an earlier run left there can reach
 * a result: the kernels write every element of an output, and outputs are copied only once a run has
 * succeeded.
 */
#ifndef SERVER_ENGINE_GPU_STREAM_H
#define SERVER_ENGINE_GPU_STREAM_H

#include "server/engine/transfer.h"

struct gpu_stream_config {
    int ordinal;
    bool urgent;
    bool only_copies;
    size_t max_pieces; /* in one run */
    size_t pinned_size;
    size_t arena_limit;
};

struct gpu_stream {
    struct hub *hub;
    struct gpu_stream_config config;
    struct transfer transfer;

    unsigned char *pinned; /* the staging area, the transfer's slots and then `bad_rows` */
    size_t staging_size;
    int64_t *bad_rows;
    unsigned char *arena;

    /* For each piece of the run at hand. */
    unsigned char *jobs;
    struct stream_spots *spots;

    /* These and the transfer's pulse may be read by any thread. */
    atomic_size_t arena_size;
    atomic_bool on_gpu; /* it is waiting for the driver or the GPU, or soon will */
};

/* Opens a zeroed stream, and tries it. Whether or not that succeeds, gpu_stream_close() releases it.
 */
gputopk_status gpu_stream_open(struct gpu_stream *stream, struct hub *hub,
                               const struct gpu_stream_config *config, struct failure *failure);
void gpu_stream_close(struct gpu_stream *stream);

/* Whether the stream could run this piece by itself. */
bool gpu_stream_fits(struct gpu_stream *stream, const struct piece *piece);

/* Runs pieces of one operation together, and sets their `bad_row`. GPUTOPK_TOO_LARGE means that they do not
 * fit. On return the GPU is done with their operands, unless it is lost. */
gputopk_status gpu_stream_run(struct gpu_stream *stream, struct piece *const *pieces, size_t count,
                              struct failure *failure);

/* Copies between plain memory and the GPU's, and waits for that. */
gputopk_status gpu_stream_copy(struct gpu_stream *stream, enum device_direction direction, void *to,
                               const void *from, size_t size, struct failure *failure);

/* Shrinks an arena that has grown back to its first size. */
void gpu_stream_rest(struct gpu_stream *stream);

#endif
