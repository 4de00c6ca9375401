/* The engine: everything between a checked request and its result.
 *
 * A task goes to the CPU or to a GPU, runs there whole, in a batch or in pieces, and is handed back through
 * its callback. The engine knows no sockets and no event loop.
 *
 * Threads. One thread, called the loop below, creates the engine and submits to it; what it calls never
 * blocks. Functions marked "slow" belong in a chore. Callbacks come from the engine's own threads, and must
 * be brief. Times are nanoseconds of CLOCK_MONOTONIC. */
#ifndef SERVER_ENGINE_ENGINE_H
#define SERVER_ENGINE_ENGINE_H

#include <gputopk/kernels.h>

#include <stdatomic.h>
#include <stdbool.h>

enum {
    ENGINE_MAX_GPUS = 16,
    ENGINE_CHORE_THREADS = 4,
    ENGINE_MESSAGE_SIZE = 256,
    ENGINE_BATCH_BUCKETS = 10,
    ENGINE_UUID_SIZE = 16,
    ENGINE_IPC_HANDLE_SIZE = 64,
};

struct engine;

/* The daemon's host memory budget, on which the engine draws for its pinned pools (about an eighth of it),
 * for pinned regions (up to a half, with the pools) and for the working memory of large tasks. Any thread may
 * call these. */
struct engine_budget {
    size_t size;
    bool (*take)(void *context, size_t bytes); /* false, at once, if there is no room */
    void (*give)(void *context, size_t bytes);
    void *context;
};

/* Zero means the default, in every field but `budget`. */
struct engine_config {
    gputopk_backend backend;
    int devices[ENGINE_MAX_GPUS]; /* CUDA ordinals; one that is listed twice gets two workers */
    size_t device_count;          /* 0: every GPU */
    unsigned cpu_threads;         /* 0: one for each core that the process may use */
    unsigned max_batch;           /* requests that share a run on a GPU; 0: 256 */
    size_t max_gpu_memory;        /* on each GPU, beside CUDA's own context; 0: a quarter of what is free */
    unsigned gpu_timeout_ms;      /* a GPU that is silent for this long is lost; 0: 30 s */
    struct engine_budget budget;

    /* Called once, when a GPU is lost. Every task that has not finished, and every later one, then ends as
     * GPUTOPK_UNAVAILABLE; but a task or a chore that is stuck inside the driver may never end. So answer
     * what is left after a moment, and leave through _exit() without engine_destroy(). */
    void (*on_fault)(void *context, const char *message);
    void *context;
};

/* Starts the engine, which can take a second for each GPU. Under GPUTOPK_BACKEND_AUTO, finding no GPU is no
 * failure. After a success, `message` says why there is no GPU or why one was left out, or is empty. */
gputopk_status engine_create(const struct engine_config *config, struct engine **engine,
                             char message[ENGINE_MESSAGE_SIZE]);

/* Every task and chore must have ended, and all memory and buffers must be back. NULL is ignored. */
void engine_destroy(struct engine *engine);

/* ---- Memory ---- */

/* A range that a GPU can reach: pinned host memory, or another process's allocation on a GPU. */
struct engine_memory;

/* Slow. Pins a writable mapping that starts on a page. Returns NULL where there is no GPU, no room in the
 * budget or the driver refuses; the mapping is then simply plain memory, and works all the same. */
struct engine_memory *engine_memory_pin(struct engine *engine, void *base, size_t size);

/* Slow. Opens a CUDA IPC handle on the GPU with this UUID, which may be NULL if there is only one. */
gputopk_status engine_memory_open(struct engine *engine, const uint8_t handle[ENGINE_IPC_HANDLE_SIZE],
                                  const uint8_t *uuid, struct engine_memory **memory,
                                  char message[ENGINE_MESSAGE_SIZE]);

/* Slow. Unpins or closes it, once no task uses it and before it is unmapped. NULL is ignored. */
void engine_memory_close(struct engine *engine, struct engine_memory *memory);

void *engine_memory_base(const struct engine_memory *memory); /* on a GPU, not for the host to read */
size_t engine_memory_size(const struct engine_memory *memory);

/* Lends pinned memory, aligned to a page, in which to receive a request or build a result; or returns NULL
 * if none is free, or `size` is too small to gain by it. It is already charged to the budget, and holds other
 * clients' bytes until overwritten. The engine knows it by its address. Any thread may call these two. */
void *engine_buffer_take(struct engine *engine, size_t size);
void engine_buffer_give(struct engine *engine, void *buffer, size_t size);

/* ---- Tasks and chores ---- */

/* Private: a place in one of the engine's queues. */
struct engine_link {
    struct engine_link *next;
    uint64_t deadline_ns;
    size_t weight;
};

/* Private: what was expected of a task when it was routed. */
struct engine_ticket {
    struct station *station;
    struct route_cell *cell; /* learns from the time that it takes; NULL if that would mislead */
    uint64_t issued_ns;
    uint64_t model_ns;
    uint64_t load_ns;
    bool quick;
};

/* The arrays of a job that may lie outside plain memory. Its columns never do. */
enum engine_array {
    ENGINE_DATA,
    ENGINE_MASK,
    ENGINE_IDS,
    ENGINE_INDICES,
    ENGINE_VALUES,
    ENGINE_WINNER_IDS,
    ENGINE_COUNTS,
    ENGINE_ARRAYS
};

/* Zero it, fill in the first part and submit it. It and its arrays are the engine's until it has ended. */
struct engine_task {
    /* Pointers are aligned to their element. The columns do not change, and offsets never fall or leave the
     * data. Leave `out_stride` and `nan_row` zero. On success every element of every result array has been
     * written. */
    gputopk_job job;
    const struct engine_memory *memory[ENGINE_ARRAYS]; /* where each array lies; NULL: plain, or a buffer */
    gputopk_backend backend;
    uint64_t deadline_ns; /* it fails if it has not started by then; 0: never */
    size_t held;          /* bytes of the budget that the request keeps until it has ended */
    bool alone; /* the loop has nothing else to do, so it may as well spend some tens of microseconds on this
                 */
    void (*done)(struct engine_task *task);

    /* The outcome. The engine itself refuses a backend that it does not run, arrays on two GPUs or on one
     * with GPUTOPK_BACKEND_CPU, and a NaN under GPUTOPK_NAN_RAISE. The status is one of the wire's. */
    gputopk_status status;
    char message[ENGINE_MESSAGE_SIZE]; /* after a failure: what follows "code: " */
    gputopk_backend ran_on; /* final once submitted; GPUTOPK_BACKEND_AUTO if it was refused first */
    uint64_t started_ns;    /* 0 if it never started */
    uint64_t ended_ns;

    /* Private. */
    struct engine_link link;
    struct engine_ticket ticket;
    const struct engine_memory *places[ENGINE_ARRAYS];
    struct work *work;
    atomic_bool cancelled;
};

/* Returns true if the task has ended already, being tiny or refused; `done` is then not called. Otherwise
 * `done` is called exactly once, perhaps before this returns. */
bool engine_submit(struct engine *engine, struct engine_task *task);

/* Drops whatever part of the task has not started; if any is dropped, it ends as GPUTOPK_UNAVAILABLE. Wait
 * for `done` as ever. Harmless on a task that has ended. */
void engine_cancel(struct engine_task *task);

/* Slow work that must stay off the loop. Chores run on threads of their own, several at a time and so in no
 * fixed order. The engine does not touch a chore once `run` has been called. */
struct engine_chore {
    void (*run)(struct engine_chore *chore);
    struct engine_link link; /* private */
};

void engine_run_chore(struct engine *engine, struct engine_chore *chore);

/* ---- Reports, for any thread ---- */

struct engine_gpu {
    int ordinal;
    char name[256];
    uint8_t uuid[ENGINE_UUID_SIZE];
    int major, minor;    /* compute capability */
    size_t memory_total; /* of the card */
    size_t memory_limit; /* what this worker may allocate */
};

/* Whether it runs GPUTOPK_BACKEND_GPU, or GPUTOPK_BACKEND_CPU. */
bool engine_has_backend(const struct engine *engine, gputopk_backend backend);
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
