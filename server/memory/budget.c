#include "server/memory/budget.h"

#include <stdlib.h>

void budget_init(struct budget *budget, size_t size)
{
    *budget = (struct budget){.size = size, .reserve = size / 8};
}

static size_t room_after(const struct budget *budget, size_t used, enum budget_claim claim)
{
    size_t limit = claim == BUDGET_BULK ? budget->size - budget->reserve : budget->size;
    return used < limit ? limit - used : 0;
}

bool budget_take(struct budget *budget, size_t bytes, enum budget_claim claim)
{
    size_t used = budget_used(budget);
    do {
        if (bytes > room_after(budget, used, claim)) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&budget->used, &used, used + bytes, memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

void budget_give(struct budget *budget, size_t bytes)
{
    atomic_fetch_sub_explicit(&budget->used, bytes, memory_order_relaxed);
}

size_t budget_used(const struct budget *budget)
{
    return atomic_load_explicit(&budget->used, memory_order_relaxed);
}

size_t budget_room(const struct budget *budget)
{
    return room_after(budget, budget_used(budget), BUDGET_BULK);
}

void *budget_allocate(struct budget *budget, size_t size)
{
    if (!budget_take(budget, size, BUDGET_SMALL)) {
        return NULL;
    }
    void *memory = malloc(size);
    if (!memory) {
        budget_give(budget, size);
    }
    return memory;
}

void budget_free(struct budget *budget, void *memory, size_t size)
{
    free(memory);
    budget_give(budget, size);
}
