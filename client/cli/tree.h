/* What `info`, `stats` and `collections` return, on standard output. Whatever keys the daemon sends are
 * shown. */
#ifndef CLI_TREE_H
#define CLI_TREE_H

#include <gputopk/client.h>

#define TREE_MAX_COLUMNS 16

/* An entry a line, with nested maps indented. */
void tree_print(const gputopk_value *map);

/* A list of maps as a table, with a column for each of `keys`, which end with NULL. */
void tree_print_table(const gputopk_value *list, const char *const *keys);

/* JSON on one line, without its line end. */
void tree_print_json(const gputopk_value *value);

#endif
