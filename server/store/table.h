/* A collection's rows, as its one writer sees them. Every change takes the same steps:
 *
 *     extend    finds room for new rows, which the caller fills in; retract gives it back
 *     prepare   allocates what the later steps need
 *     adopt     makes the new rows the collection's, and remove takes others out
 *     publish   gives a snapshot with the changes, whose codes are made and which is on the GPU
 *
 * Only the first two can fail. So what the disk has committed after them is sure to appear in memory. */
#ifndef SERVER_STORE_TABLE_H
#define SERVER_STORE_TABLE_H

#include "server/store/id_map.h"
#include "server/store/snapshot.h"

enum { TABLE_SAMPLE_ROWS = 1024 };

struct table {
    struct storage *storage;
    const struct collection_settings *settings;
    struct segment **segments; /* new rows go into the last */
    size_t segment_count;
    struct id_map ids;
    uint64_t version;
    int64_t staged;     /* rows that are neither adopted nor retracted yet */
    int64_t added_rows; /* by writes, less those that upkeep has won back since */
    struct snapshot *prepared;

    float *centre; /* for new segments */
    uint64_t centre_number;
    int64_t changed_rows; /* since the centre was last looked at */
    bool has_centre;
    bool places_only_codes; /* the GPUs have lacked room for some of its vectors */
};

/* Rows that follow each other, through one segment after another. */
struct row_span {
    size_t segment;
    int64_t row;
    int64_t count;
};

/* Those of them that lie in one segment. */
struct run {
    struct segment *segment;
    int64_t first;
    int64_t count;
    int64_t before; /* the span's rows in earlier runs */
};

/* Takes the next run off `rest`. `run` starts zeroed. */
bool table_next_run(const struct table *table, struct row_span *rest, struct run *run);

/* Returns false for want of memory. Whether or not it succeeds, table_close() releases it. */
bool table_open(struct table *table, struct storage *storage, const struct collection_settings *settings);
void table_close(struct table *table);

/* What it takes of the host's budget. */
size_t table_host_bytes(const struct table *table);

/* The room in the host's budget that is enough for a write of so many rows. */
size_t table_room_for(const struct table *table, size_t count);

enum extension {
    EXTEND_TO_WRITE,
    EXTEND_TO_LOAD,        /* it may use half of the budget's reserve, so that what has fitted fits again */
    EXTEND_TO_MOVE,        /* it may use all of that */
    EXTEND_TO_MOVE_AFRESH, /* and leaves the last segment as it is */
};

gputopk_status table_extend(struct table *table, int64_t count, enum extension extension,
                            struct row_span *span, struct failure *failure);

/* Gives back the span's rows, and all after them. */
void table_retract(struct table *table, struct row_span span);

gputopk_status table_prepare(struct table *table, struct failure *failure);

/* Rows that had the same ids end at the table's version. */
void table_adopt(struct table *table, struct row_span span);

/* Adopts copies of all the live rows of a segment, which then leaves the table. */
void table_adopt_from(struct table *table, struct row_span span, struct segment *source);

/* Returns how many of them it had. */
int64_t table_remove(struct table *table, const int64_t *ids, size_t count);

/* The caller gets the snapshot's reference. */
struct snapshot *table_publish(struct table *table);

/* Whether GPUs have all of it. */
bool table_is_placed_whole(const struct table *table);

/* Lists up to TABLE_SAMPLE_ROWS vectors from all over it, and at least one if it has any. */
size_t table_sample(const struct table *table, const void **sample);

#endif
