/* Numbers from text, as spreadsheets save it and people type it. No I/O.
 *
 * Each line is a row, but a single column is one row. Integers are read as int64, or uint64 if they need it,
 * and other numbers as float64. docs/command-line.md lists the forms that are read and those refused. */
#ifndef CLI_INPUT_SHEET_H
#define CLI_INPUT_SHEET_H

#include "client/cli/input/array.h"
#include "client/cli/input/layout.h"

struct sheet {
    struct array array;
    struct layout layout;
    bool vertical; /* the array is one row, whose element i comes from the layout's data[i] */
    bool *missing; /* for each element, whether its cell had no value; NULL if none is so */
    size_t missing_count;
    size_t missing_line; /* of the first */
    char *text;          /* the file as UTF-8 */
};

/* Keeps nothing of `bytes`. The caller frees the sheet, after a failure too. */
bool sheet_read(const void *bytes, size_t size, const struct dialect *dialect, struct sheet *sheet,
                struct failure *failure);

void sheet_free(struct sheet *sheet);

/* The name that the table gives a row, or an element of every row. The text is NULL if it gives none. */
struct span sheet_row_name(const struct sheet *sheet, size_t row);
struct span sheet_element_name(const struct sheet *sheet, size_t index);

#endif
