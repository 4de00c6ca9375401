/* The maps that `info` and `stats` return, on standard output. Whatever keys the daemon sends are shown. */
#ifndef CLI_TREE_H
#define CLI_TREE_H

#include <gputopk/client.h>

/* An entry a line, with nested maps indented. */
void tree_print(const gputopk_value *map);

/* JSON on one line, without its line end. */
void tree_print_json(const gputopk_value *value);

#endif
