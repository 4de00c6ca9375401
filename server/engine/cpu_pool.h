/* The CPU backend. Quick and bulk tasks each have threads for all cores. While quick tasks keep coming, bulk
 * threads offer up their core after every slice, so that those find one within a fraction of a millisecond.
 */
#ifndef SERVER_ENGINE_CPU_POOL_H
#define SERVER_ENGINE_CPU_POOL_H

#include "server/engine/station.h"

struct cpu_pool {
    struct station station;
    struct hub *hub;
    hub_counter last_quick_ns;
};

/* Starts a zeroed pool. Whether or not that succeeds, station_stop() releases it. */
bool cpu_pool_start(struct cpu_pool *pool, struct hub *hub);

/* Runs a quick task on the caller's thread, and leaves it to the caller to end it. */
void cpu_pool_run(struct cpu_pool *pool, struct engine_task *task, uint64_t now_ns);

/* The cores that this process may use, by its affinity and its container's quota. */
unsigned cpu_pool_default_threads(void);

#endif
