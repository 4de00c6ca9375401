/* Something that a collection's writer is asked to do, and carrying out a batch of such orders. */
#ifndef SERVER_STORE_ORDER_H
#define SERVER_STORE_ORDER_H

#include "proto/collection/requests.h"
#include "server/store/disk.h"
#include "server/store/table.h"

#include <sys/queue.h>

enum order_kind { ORDER_UPSERT, ORDER_DELETE, ORDER_FETCH, ORDER_DROP };

/* Zero it up to the failure's text, and fill in the first part. */
struct order {
    enum order_kind kind;
    uint32_t dtype; /* of the vectors */
    struct integers ids;
    const void *vectors;
    const int64_t *const *attributes; /* a column for each */
    struct fetched *fetched;          /* with room for a row for each id */
    void (*done)(struct order *order);

    /* Private. */
    TAILQ_ENTRY(order) link;
    struct row_span span;
    bool is_done;
    bool is_last_try;

    /* The outcome of a write. */
    uint64_t version;
    int64_t count;
    int64_t deleted;
    struct failure failure;
};

TAILQ_HEAD(order_list, order);

/* Carries out orders other than drops, with one commit to the file, if there is one, for all the writes.
 * Returns the new snapshot, or NULL if the last one stands.
 *
 * Until its last try, an upsert that finds no room in the budget is left undone, with the writes after it. */
struct snapshot *orders_carry_out(struct order_list *orders, struct table *table, struct disk_file *file);

#endif
