/* Memory that stays on a GPU from one request to the next. Whoever keeps it has a budget of its own for it.
 *
 * Each GPU has one depot. Any thread but the loop may call these, all of which are slow. */
#ifndef SERVER_ENGINE_DEPOT_H
#define SERVER_ENGINE_DEPOT_H

#include "server/engine/engine.h"

/* NULL if the GPU has no room, or is lost. */
void *depot_alloc(struct depot *depot, size_t size);
void depot_release(struct depot *depot, void *memory);

/* As engine_memory_pin(), but it takes nothing from the requests' budget. */
struct engine_memory *depot_pin(struct depot *depot, void *base, size_t size);

/* Copies between plain memory and the GPU's, and waits for that. */
gputopk_status depot_copy(struct depot *depot, enum device_direction direction, void *to, const void *from,
                          size_t size, struct failure *failure);

#endif
