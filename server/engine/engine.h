/* The engine: everything between a checked request and its result.
 *
 * A task goes to the CPU or to a GPU, runs there whole, in a batch or in pieces, and is handed back through
 * its callback. The engine knows no sockets and no event loop, and knows the work only as an operation.
 *
 * Threads. One thread, called the loop below, creates the engine and submits to it; what it calls never
 * blocks. Functions marked "slow" belong in an errand. Callbacks come from the engine's own threads, and must
 * be brief. Times are nanoseconds of CLOCK_MONOTONIC. */
#ifndef SERVER_ENGINE_ENGINE_H
#define SERVER_ENGINE_ENGINE_H

#include "server/base/options.h"
#include "server/base/thread_pool.h"
#include "server/engine/operation.h"
#include "server/memory/budget.h"
#include "server/memory/slab.h"

enum {
    ENGINE_MAX_GPUS = OPTIONS_MAX_DEVICES,
    ENGINE_BATCH_BUCKETS = 10,
    ENGINE_UUID_SIZE = 16,
    ENGINE_IPC_HANDLE_SIZE = 64,
    ENGINE_HOST = -1, /* in place of a GPU's index */
};

struct depot;
struct engine;

/* Runs a piece on the GPU that is being tried. */
typedef gputopk_status engine_trial_run(void *context, struct piece *piece, struct failure *failure);

/* Zero means the default, in every field but `budget` and `try_gpu`. */
struct engine_config {
    gputopk_backend backend;
    int devices[ENGINE_MAX_GPUS]; /* CUDA ordinals; one that is listed twice gets two workers */
    size_t device_count;          /* 0: every GPU */
    unsigned cpu_threads;         /* 0: one */
    unsigned max_batch;           /* requests that share a run on a GPU; 0: 256 */
    size_t max_gpu_memory;        /* on each GPU, beside CUDA's own context; 0: a quarter of what is free */
    unsigned gpu_timeout_ms;      /* a GPU that is silent for this long is lost; 0: 30 s */

    /* The engine draws on it for its pinned pools (about an eighth of it), for pinned regions (up to a half,
     * with the pools) and for the working memory of large tasks. */
    struct budget *budget;

    /* Gives `run` a tiny piece, and checks the answer. A GPU is tried at the start, and after any refusal. */
    gputopk_status (*try_gpu)(engine_trial_run *run, void *context, struct failure *failure);

    /* Called once, when a GPU is lost. Every task that has not finished, and every later one, then ends as
     * GPUTOPK_UNAVAILABLE; but a task or an errand that is stuck inside the driver may never end. So answer
     * what is left after a moment, and leave through _exit() without engine_destroy(). */
    void (*on_fault)(void *context, const char *message);
    void *context;
};

/* Starts the engine, which can take a second for each GPU. Under GPUTOPK_BACKEND_AUTO, finding no GPU is no
 * failure. After a success, the failure's text says why there is no GPU or why one was left out, or is empty.
 */
gputopk_status engine_create(const struct engine_config *config, struct engine **engine,
                             struct failure *failure);

/* Every task must have ended, and all memory must be back. NULL is ignored. */
void engine_destroy(struct engine *engine);

/* ---- Memory ---- */

/* A range that a GPU can reach: pinned host memory, or another process's allocation on a GPU. */
struct engine_memory {
    unsigned char *base; /* on a GPU, not for the host to read */
    size_t size;
    bool on_gpu;     /* or else pinned, in steps of the tuning's step_size from `base` */
    bool is_charged; /* to the budget */
    int ordinal;     /* the GPU that holds it, or through which it was pinned */
};

/* Slow. Pins a writable mapping that starts on a page. Returns NULL where there is no GPU, no room in the
 * budget or the driver refuses; the mapping is then simply plain memory, and works all the same. */
struct engine_memory *engine_memory_pin(struct engine *engine, void *base, size_t size);

/* Slow. Opens a CUDA IPC handle on the GPU with this UUID, which may be NULL if there is only one. */
gputopk_status engine_memory_open(struct engine *engine, const uint8_t handle[ENGINE_IPC_HANDLE_SIZE],
                                  const uint8_t *uuid, struct engine_memory **memory,
                                  struct failure *failure);

/* Slow. Unpins or closes it, once no task uses it and before it is unmapped. NULL is ignored. */
void engine_memory_close(struct engine *engine, struct engine_memory *memory);

/* See depot.h. The first goes by a GPU's index, and the second gives that of a GPU that holds the memory. */
struct depot *engine_depot(struct engine *engine, size_t gpu);
struct depot *engine_depot_of(struct engine *engine, const struct engine_memory *memory);

/* The pinned memory for requests and results. The engine knows operands in it by their address. */
struct slab *engine_slab(struct engine *engine);

/* ---- Tasks ---- */

/* Private: which of a backend's queues a task joins. In all but the first it runs in pieces, and goes to the
 * back after each, so that large tasks take turns. Those differ in how long one piece may take, since a task
 * should wait only for pieces that are not far longer than its own. */
enum queue {
    QUEUE_QUICK, /* it runs whole, on a GPU in a batch */
    QUEUE_BULK,
    QUEUE_LONG,
    QUEUE_HUGE,
    QUEUES
};

/* Private: where a task was routed, and what was expected of it there. */
struct estimate {
    struct backend *backend;
    enum queue queue;
    struct route_cell *cell; /* learns from the time that it takes; NULL if that would mislead */
    uint64_t issued_ns;
    uint64_t model_ns;
    uint64_t load_ns;
};

/* Zero it, fill in the first part and submit it. It, its job and its operands are the engine's until it has
 * ended. On success every element of every output has been written. */
struct engine_task {
    struct piece whole; /* the place of an operand in the slab may be left NULL */
    gputopk_backend backend;
    int home;             /* if `has_home`: the index of a GPU, or ENGINE_HOST */
    uint64_t deadline_ns; /* it fails if it has not started by then, or waits for memory; 0: never */
    size_t held;          /* bytes of the budget that the request keeps until it has ended */
    bool has_home;        /* its job reads data that stay in one place, so it runs there under any backend */
    bool continues;       /* its request has started already, in an earlier task */
    bool only_user;       /* nobody else holds any of the budget, so no wait can free more */
    bool alone;           /* the loop has nothing else to do, and may run a small task itself */
    void (*done)(struct engine_task *task);

    /* Private. */
    struct queue_link link;
    struct estimate estimate;
    size_t allowance; /* the working memory that it could get, if others gave theirs back */
    struct splitter *splitter;
    bool short_of_memory; /* its next piece has found none */
    atomic_bool cancelled;

    /* The outcome. The engine itself refuses a backend that it does not run, operands on two GPUs or on one
     * with GPUTOPK_BACKEND_CPU, and a bad row. The status is GPUTOPK_OK or one of the wire's. */
    gputopk_backend ran_on; /* final once submitted; GPUTOPK_BACKEND_AUTO if it was refused first */
    uint64_t started_ns;    /* 0 if it never started */
    uint64_t ended_ns;
    struct failure failure; /* last, since its text need not be zeroed */
};

/* Returns true if the task has ended already, being tiny or refused; `done` is then not called. Otherwise
 * `done` is called exactly once, perhaps before this returns. */
bool engine_submit(struct engine *engine, struct engine_task *task);

/* Drops whatever part of the task has not started; if any is dropped, it ends as GPUTOPK_UNAVAILABLE. Wait
 * for `done` as ever. Harmless on a task that has ended. */
void engine_cancel(struct engine_task *task);

/* ---- Reports, for any thread ---- */

struct engine_gpu {
    int ordinal;
    char name[256];
    uint8_t uuid[ENGINE_UUID_SIZE];
    int major, minor;    /* compute capability */
    size_t memory_total; /* of the card */
    size_t memory_free;  /* this worker's share of what was free at the start */
    size_t memory_limit; /* what this worker may allocate */
};

/* Whether it runs GPUTOPK_BACKEND_GPU, or GPUTOPK_BACKEND_CPU. */
bool engine_has_backend(const struct engine *engine, gputopk_backend backend);
gputopk_status engine_check_backend(const struct engine *engine, gputopk_backend backend,
                                    struct failure *failure);
unsigned engine_cpu_threads(const struct engine *engine);

/* One for each worker. They last as long as the engine. */
size_t engine_gpu_count(const struct engine *engine);
const struct engine_gpu *engine_gpu_at(const struct engine *engine, size_t index);

struct engine_stats {
    uint64_t batches; /* runs, each of one or more requests; a request in pieces counts once */
    uint64_t batched; /* the requests in those runs */
    uint64_t batch_sizes[ENGINE_BATCH_BUCKETS]; /* runs of 1, 2, up to 4, ... up to 256, and more requests */
    uint64_t pieces;                            /* of the requests that were cut up */
    uint64_t bytes_staged;                      /* copied by the host, to or from pinned memory */
    uint64_t bytes_to_gpu;                      /* by copy calls, so without what kernels reach in place */
    uint64_t bytes_from_gpu;
    uint64_t in_flight;     /* tasks now queued or running */
    uint64_t pinned_memory; /* bytes now: pools and regions */
    uint64_t gpu_memory;    /* bytes now, on all GPUs */
    struct {
        uint64_t requests;
        uint64_t memory;
    } gpus[ENGINE_MAX_GPUS];
};

void engine_read_stats(const struct engine *engine, struct engine_stats *stats);

#endif
