/* The backend on one GPU: a few lanes for batches of quick tasks, and a few for pieces of bulk ones.
 *
 * Nothing waits for a batch to fill. A lane that comes free takes all that has queued meanwhile. */
#ifndef SERVER_ENGINE_GPU_WORKER_H
#define SERVER_ENGINE_GPU_WORKER_H

#include "server/engine/lane.h"
#include "server/engine/station.h"

enum { GPU_QUICK_LANES = 2, GPU_BULK_LANES = 3, GPU_LANES = GPU_QUICK_LANES + GPU_BULK_LANES };

struct gpu_worker {
    struct station station;
    struct hub *hub;
    struct engine_gpu info;
    struct lane lanes[GPU_LANES]; /* the quick ones first */

    struct gpu_batch {
        struct engine_task **tasks;
        struct slice *slices;
    } batches[GPU_QUICK_LANES];

    /* For gpu_worker_check() alone. */
    struct {
        uint64_t pulse;
        uint64_t silent_ns;
    } watched[GPU_LANES];
};

/* Starts a worker on a GPU that `sharers` workers share, this one among them. */
gputopk_status gpu_worker_create(struct hub *hub, int ordinal, unsigned sharers, struct gpu_worker **worker,
                                 char *message);
void gpu_worker_destroy(struct gpu_worker *worker);

/* Declares the GPU lost if a lane has waited too long for it. One thread calls this, again and again. */
void gpu_worker_check(struct gpu_worker *worker, uint64_t elapsed_ns);

size_t gpu_worker_memory(const struct gpu_worker *worker);

#endif
