/* The commands of gpu-topk. Each takes the arguments from its own name on, and returns the exit status. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "proto/flags.h"

int rank_main(int argc, char **argv);
int info_main(int argc, char **argv);
int stats_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int bench_search_main(int argc, char **argv);
int sample_main(int argc, char **argv);
int load_main(int argc, char **argv);
int search_main(int argc, char **argv);
int export_main(int argc, char **argv);
int list_main(int argc, char **argv);
int drop_main(int argc, char **argv);

struct named_command {
    const char *name;
    int (*run)(int argc, char **argv);
    bool yields_to_a_file; /* a released gpu-topk ranked a file of this name, and so must this one */
};

/* NULL if no command has that name. */
const struct named_command *command_find(const char *name);

/* Whether argv[1] is a file, and the whole a valid call of the main command. It prints nothing. */
bool rank_accepts(int argc, char **argv);

/* Reads the flags, as flags_parse() does. Returns false if the program is to exit with `*status`, having
 * printed --help, --version or what was wrong. */
bool command_parse(const struct command *command, int argc, char **argv, void *settings, const char **operand,
                   int *status);

/* Prints what was wrong and where to find help, and returns the exit status for bad usage. */
int command_refuse(const struct command *command, const char *why);

/* Reads ROWSxN or ROWS,N, or N for one row. Each is 1 or more. */
bool shape_parse(const char *text, int64_t *rows, int64_t *n);

#endif
