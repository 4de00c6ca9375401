/* A search job as the engine runs it. Its rows stay where they lie, and its queries and results are operands.
 */
#ifndef SERVER_OPS_SEARCH_OPERATION_H
#define SERVER_OPS_SEARCH_OPERATION_H

#include "kernels/search/job.h"
#include "server/engine/operation.h"

/* Its queries' places follow each other, in their order. */
struct search_work {
    struct search_job job;
    const struct engine_memory *vectors_place; /* NULL in plain memory or the slab */
    bool on_gpu;
};

extern const struct operation search_operation;

struct piece search_whole(struct search_work *work);

/* What the job is expected to take on one of the CPU's threads. It needs only the job's counts. */
double search_cpu_ns(const struct search_job *job);

#endif
