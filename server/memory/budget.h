/* A count of memory in use, which never passes a limit such as --max-host-memory. Any thread may call. */
#ifndef SERVER_MEMORY_BUDGET_H
#define SERVER_MEMORY_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Bulk leaves the reserve free, so that connections and small requests get by when large ones cannot. */
enum budget_claim { BUDGET_SMALL, BUDGET_BULK };

static inline enum budget_claim budget_claim_for(size_t size)
{
    return size <= 16 << 10 ? BUDGET_SMALL : BUDGET_BULK;
}

struct budget {
    size_t size;
    size_t reserve; /* an eighth, unless it is set after budget_init() */
    atomic_size_t used;

    /* The part of `used` that is only kept for reuse, or is on its way back; and whom to ask for it, from any
     * thread. The block pool sets both. */
    atomic_size_t reclaimable;
    void (*reclaim)(void *context);
    void *context;
};

void budget_init(struct budget *budget, size_t size);

/* Returns false, having taken nothing, if there is no room. */
bool budget_take(struct budget *budget, size_t bytes, enum budget_claim claim);
void budget_give(struct budget *budget, size_t bytes);

size_t budget_used(const struct budget *budget);

/* The largest bulk claim that would succeed now. */
size_t budget_room(const struct budget *budget);

/* malloc() and free() for a small struct, charged to the budget. */
void *budget_allocate(struct budget *budget, size_t size);
void budget_free(struct budget *budget, void *memory, size_t size);

#endif
