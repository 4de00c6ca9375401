/* The line of totals that often ends a spreadsheet, and would win every ranking. */
#ifndef CLI_INPUT_TOTAL_H
#define CLI_INPUT_TOTAL_H

#include "client/cli/input/table.h"

/* Whether the last of `count` records looks like one, by its words or by its number in `column`. */
bool total_ends(const struct record *records, size_t count, size_t column);

#endif
