/* The backend on one GPU: a few streams for each queue, each driven by one thread.
 *
 * Nothing waits for a batch to fill. A stream that comes free takes all that has queued meanwhile. */
#ifndef SERVER_ENGINE_GPU_BACKEND_H
#define SERVER_ENGINE_GPU_BACKEND_H

#include "server/engine/backend.h"
#include "server/engine/gpu_stream.h"

enum {
    GPU_QUICK_STREAMS = 2,
    GPU_BULK_STREAMS = 3,
    GPU_LONG_STREAMS = 2,
    GPU_HUGE_STREAMS = 1,
    GPU_STREAMS = GPU_QUICK_STREAMS + GPU_BULK_STREAMS + GPU_LONG_STREAMS + GPU_HUGE_STREAMS + 1
};

struct depot {
    struct gpu_stream *stream;
    pthread_mutex_t lock; /* for a copy on that */
};

struct gpu_backend {
    struct backend base;
    struct hub *hub;
    struct engine_gpu info;
    struct gpu_stream streams[GPU_STREAMS]; /* in the order of their queues, and last the depot's */
    struct depot depot;

    /* What each queue's threads are given. */
    struct gpu_queue {
        struct gpu_backend *gpu;
        struct thread_pool *pool;
        struct gpu_stream *streams;
    } queues[QUEUES];

    struct piece **batches[GPU_QUICK_STREAMS]; /* each is the `whole` of a task */

    /* For gpu_backend_check() alone. */
    struct {
        uint64_t pulse;
        uint64_t silent_ns;
    } silence[GPU_STREAMS];
};

/* Starts a backend on a GPU that `sharers` backends share, this one among them. */
gputopk_status gpu_backend_create(struct hub *hub, int ordinal, unsigned sharers, struct gpu_backend **gpu,
                                  struct failure *failure);
void gpu_backend_destroy(struct gpu_backend *gpu);

/* Declares the GPU lost if a stream has waited too long for it. One thread calls this, again and again. */
void gpu_backend_check(struct gpu_backend *gpu, uint64_t elapsed_ns);

size_t gpu_backend_memory(const struct gpu_backend *gpu);

#endif
