/* Memory for messages and results, charged to the budget as it is committed and not as it is declared.
 *
 * A small block comes from the heap. A large one is a mapping, which is kept warm for a few seconds after
 * use, since faulting pages in costs as much as receiving them, and is then unmapped off the loop. A block
 * may hold another client's bytes until it is overwritten. Only the loop calls these functions. */
#ifndef SERVER_MEMORY_BLOCK_H
#define SERVER_MEMORY_BLOCK_H

#include "server/list.h"
#include "server/mailbox.h"
#include "server/memory/budget.h"

enum { POOL_CLASSES = 4 * 64 };

struct pool {
    struct budget *budget;
    struct mailbox *mailbox;
    struct list idle[POOL_CLASSES]; /* by size; the longest idle first */
    size_t idle_bytes;
    size_t warm_bytes; /* idle, or lent again: all that a mere declaration could hold */
    size_t unmapping;  /* blocks whose memory is on its way back to the budget */
    uv_timer_t sweep;
    struct errand trim;
    enum { TRIM_DONE, TRIM_WANTED, TRIM_RUNNING } trim_state;
};

enum block_use {
    BLOCK_FOR_HOST,
    BLOCK_FOR_DEVICE /* a GPU may read or write it, so pinned memory is best */
};

struct block {
    uint8_t *data; /* aligned to 16 bytes */
    size_t size;
    size_t committed; /* only so many bytes may be touched */

    /* Private. */
    enum { BLOCK_HEAP, BLOCK_MAPPED, BLOCK_PINNED } kind;
    struct pool *pool;
    size_t mapped_bytes;
    size_t warm_bytes;
    uint64_t idle_since_ms;
    struct list link;
    struct errand unmap;
};

void pool_init(struct pool *pool, uv_loop_t *loop, struct budget *budget, struct mailbox *mailbox);

/* Starts giving every idle block back to the budget. */
void pool_evict(struct pool *pool);

/* Asks for the heap's free pages to be returned to the system soon. */
void pool_trim_later(struct pool *pool);

/* A block of which perhaps nothing is committed yet, or NULL. */
struct block *block_reserve(struct pool *pool, size_t size, enum block_use use);

/* Commits at least the first `bytes`, or returns false if the budget has no room. */
bool block_commit(struct block *block, size_t bytes);

/* What block_commit() would take from the budget. */
size_t block_shortfall(const struct block *block, size_t bytes);

/* A block that is committed in full, or NULL. */
struct block *block_create(struct pool *pool, size_t size, enum block_use use);

/* The most that creating one can take from the budget. */
size_t block_cost(size_t size);

/* Frees `*block`, unless it is NULL, and sets it to NULL. */
void block_drop(struct block **block);

#endif
