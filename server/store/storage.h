/* What all collections share: their budgets, the GPUs, and the thread that frees their memory. Any thread may
 * use it. */
#ifndef SERVER_STORE_STORAGE_H
#define SERVER_STORE_STORAGE_H

#include "server/engine/engine.h"

struct storage {
    struct engine *engine;
    struct budget host; /* its reserve is for moving rows out of a segment, so that this can be freed */
    struct budget gpus[ENGINE_MAX_GPUS];
    size_t gpu_count;
    size_t segment_size; /* the host memory to keep a segment within */
    struct thread_pool reaper;

    _Atomic uint64_t writes;
    _Atomic uint64_t commits;
    _Atomic uint64_t moved_rows;
};

/* Opens a zeroed one. A `gpu_size` of 0 means the default. Whether or not that succeeds, close it. */
bool storage_open(struct storage *storage, struct engine *engine, size_t host_size, size_t gpu_size);

/* After the last segment has been dropped. */
void storage_close(struct storage *storage);

/* Zeroed host memory that starts on a page; or NULL, with the reason. The budget is charged for all of it but
 * the `paid` bytes that the caller holds already. */
void *storage_allocate(struct storage *storage, size_t size, size_t paid, enum budget_claim claim,
                       struct failure *failure);

/* Slow. It refunds nothing. */
void storage_free(void *memory, size_t size);

gputopk_status storage_refuse(const struct storage *storage, struct failure *failure);

/* Has `work` do each run of up to `step` items out of `count`, on as many threads as so many bytes deserve.
 */
typedef void storage_work(void *context, int64_t first, int64_t count);
void storage_spread(const struct storage *storage, int64_t count, int64_t step, size_t bytes,
                    storage_work *work, void *context);

#endif
