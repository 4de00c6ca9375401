/* One stream of a GPU with the memory that goes with it, driven by one thread from a run's first byte to its
 * last. Lanes work side by side, which is how one run's copies overlap another's kernels.
 *
 * Each array of a run reaches the kernels in one of three ways:
 *
 *     in place       it lies on the GPU, or is pinned and small
 *     on the desk    it is plain and small, so the host copies it to or from the lane's pinned memory
 *     in the arena   it is large, so it is copied to or from the lane's memory on the GPU
 *
 * The desk and the arena are reused from run to run. Nothing that an earlier run left there can reach a
 * result: the kernels write every element of an output, and outputs are copied only once a run has succeeded.
 */
#ifndef SERVER_ENGINE_LANE_H
#define SERVER_ENGINE_LANE_H

#include "server/engine/slice.h"
#include "server/engine/transfer.h"

struct lane_config {
    int ordinal;
    bool urgent;
    size_t max_slices; /* in one run */
    size_t pinned_size;
    size_t arena_limit;
};

struct lane {
    struct hub *hub;
    struct lane_config config;
    struct transfer transfer;

    unsigned char *pinned; /* the desk, the transfer's slots and then `nan_rows` */
    size_t desk_size;
    int64_t *nan_rows;
    unsigned char *arena;

    /* For each slice of the run at hand. */
    gputopk_job *jobs;
    struct lane_spots *spots;

    /* These and the transfer's pulse may be read by any thread. */
    atomic_size_t arena_size;
    atomic_bool on_gpu; /* it is waiting for the driver or the GPU, or soon will */
};

/* Opens a zeroed lane, and tries it with a selection. Whether or not that succeeds, lane_close() releases it.
 */
gputopk_status lane_open(struct lane *lane, struct hub *hub, const struct lane_config *config, char *message);
void lane_close(struct lane *lane);

/* Whether the lane could run this slice by itself. */
bool lane_fits(struct lane *lane, const struct slice *slice);

/* Runs the slices together, and sets their `nan_row`. GPUTOPK_TOO_LARGE means that they do not fit. On return
 * the GPU is done with their arrays, unless it is lost. */
gputopk_status lane_run(struct lane *lane, struct slice *slices, size_t count, char *message);

/* Copies plain memory to anywhere. */
gputopk_status lane_store(struct lane *lane, const struct engine_memory *place, void *to, const void *from,
                          size_t size, char *message);

/* Shrinks an arena that has grown back to its first size. */
void lane_rest(struct lane *lane);

#endif
