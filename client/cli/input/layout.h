/* Where the numbers lie in a text table: its delimiter, and which lines are title, header and data.
 *
 * A guess that could drop or misplace a number is never made: the failure names the line and the flag that
 * settles it. No I/O. */
#ifndef CLI_INPUT_LAYOUT_H
#define CLI_INPUT_LAYOUT_H

#include "client/cli/input/dialect.h"
#include "client/cli/input/table.h"

struct layout {
    struct table table;
    size_t title_count;          /* the table's first records, which are left out */
    const struct record *header; /* NULL if there is none */
    const struct record *data;
    size_t count;         /* records of data: 1 or more */
    size_t first_column;  /* the first to hold numbers; unless `one_column`, those before it label the rows */
    bool header_is_short; /* it has no cell for column 0, as R and pandas print it */
    bool one_column;      /* the dialect chose a column; otherwise numbers run to each record's end */
    bool holds_vectors;   /* the dialect's */
};

/* The layout borrows `text`. The caller frees its table, after a failure too. */
bool layout_find(struct layout *layout, struct span text, const struct dialect *dialect,
                 struct failure *failure);

/* One past the last column of `record` that holds numbers. */
static inline size_t layout_end_column(const struct layout *layout, const struct record *record)
{
    size_t end = record->filled > layout->first_column ? record->filled : layout->first_column;
    return layout->one_column ? layout->first_column + 1 : end;
}

#endif
