/* What keeps a table small and quick to search. It is done in steps between writes, by the table's writer.
 *
 * Nearly every step moves the live rows of one segment to the table's end, where they get the present centre
 * and the best place that there is room for. No step changes a result. */
#ifndef SERVER_STORE_UPKEEP_H
#define SERVER_STORE_UPKEEP_H

#include "server/store/table.h"

enum chore_kind {
    CHORE_NONE,
    CHORE_LATER, /* nothing can be done now, but time or other collections may change that */
    CHORE_CHECK_CENTRE,
    CHORE_RECODE,
    CHORE_REPLACE, /* on the GPUs */
    CHORE_SHRINK_MAP,
    CHORE_COMPACT,
    CHORE_KINDS,
};

struct chore {
    enum chore_kind kind;
    bool is_urgent; /* it goes ahead of writes, which would outrun it; others take turns with them */
    struct segment *segment;
};

/* Starts zeroed. */
struct upkeep {
    uint64_t rests_until_ns[CHORE_KINDS]; /* after a step of that kind failed */
    uint64_t promotes_after_ns;           /* so that vectors do not go to and fro at a GPU's limit */
};

/* The room that compacting a table would win back. */
struct waste {
    int64_t rows;
    struct segment *worst; /* NULL if there is none */
    double share;          /* of that segment */
};

/* These two are quick. */
struct waste upkeep_find_waste(const struct table *table);
struct chore upkeep_plan(struct upkeep *upkeep, struct table *table);

/* Returns the new snapshot, or NULL if the last one stands. */
struct snapshot *upkeep_do(struct upkeep *upkeep, struct table *table, struct chore chore);

#endif
