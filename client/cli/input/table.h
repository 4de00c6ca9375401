/* Text split into records and cells, with CSV's quoting. It gives no meaning to either. No I/O. */
#ifndef CLI_INPUT_TABLE_H
#define CLI_INPUT_TABLE_H

#include "client/cli/input/refuse.h"
#include "client/cli/input/span.h"

#define DELIMITER_BLANKS ' ' /* any run of spaces and tabs */
#define DELIMITER_NONE '\n'  /* a line is one cell */

/* A line, or several if a quoted cell holds line ends. */
struct record {
    struct span source; /* as written, without the last line end */
    size_t line;        /* the number of its first line */
    struct span *cells; /* without their quotes and outer blanks */
    size_t width;       /* the number of cells */
    size_t filled;      /* the same, less the empty ones at the end; at least 1 */
};

struct table {
    struct record *records; /* those with no text in any cell are left out, but for a single column's "" */
    size_t count;
    char delimiter;
    struct span *cells;
    char *cell_text;
};

/* Splits up to `max_records` records off `text`, whose first line has the number `line`. A quote that does
 * not enclose a whole cell is ordinary text, so only a lack of memory fails. The records' sources borrow
 * `text`. `table` is zeroed or holds an earlier split; the caller frees it, after a failure too. */
bool table_split(struct table *table, struct span text, size_t line, char delimiter, size_t max_records,
                 struct failure *failure);

void table_free(struct table *table);

/* A record's cell; an empty one past its end. */
static inline struct span record_cell(const struct record *record, size_t column)
{
    return column < record->width ? record->cells[column] : span_of("");
}

#endif
