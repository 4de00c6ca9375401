/* Memory that a GPU can reach: clients' regions, pinned or imported, and the slab. */
#ifndef SERVER_ENGINE_MEMORY_H
#define SERVER_ENGINE_MEMORY_H

#include "server/engine/hub.h"

/* NULL stands for plain memory. */
static inline bool memory_is_on_gpu(const struct engine_memory *memory)
{
    return memory && memory->on_gpu;
}

/* These three are slow. The first returns NULL if the memory stays plain. */
struct engine_memory *memory_pin(struct hub *hub, int ordinal, void *base, size_t size, bool is_charged);
gputopk_status memory_import(struct hub *hub, int ordinal, const uint8_t *handle,
                             struct engine_memory **memory, struct failure *failure);
void memory_close(struct hub *hub, struct engine_memory *memory);

#endif
