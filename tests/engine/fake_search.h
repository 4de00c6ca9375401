/* The fake device's search kernels. */
#ifndef TESTS_ENGINE_FAKE_SEARCH_H
#define TESTS_ENGINE_FAKE_SEARCH_H

#include "kernels/search/job.h"

/* A scan gives up on a query that has this k and whose first element is negative. */
enum { FAKE_SEARCH_HARD_K = 13 };

size_t fake_search_scratch_size(const struct search_job *job);

/* The job's operands are at the host's addresses already, and its segments still at the GPU's. */
void fake_search_run(int gpu, const struct search_job *job);

/* A real GPU may copy rows into a segment that it is searching. Here such copies take turns with searches. */
void fake_search_lock(void);
void fake_search_unlock(void);

#endif
