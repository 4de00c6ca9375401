/* A command's flags as a table, from which come both their parsing and --help. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "client/cli/input/refuse.h"
#include "proto/names.h"

struct flag;

/* Stores a flag's argument, which is NULL for a switch, in `field`. */
typedef bool flag_parser(const struct flag *flag, const char *argument, void *field, struct failure *failure);

struct flag {
    const char *name;     /* NULL ends a table */
    const char *argument; /* its name in --help; NULL for a switch */
    const char *help;
    flag_parser *parse;
    size_t offset; /* of its field in the group's settings */
    enum name_set names;
    char letter;
};

struct flag_group {
    const char *title;
    const struct flag *flags; /* NULL ends a list of groups */
    void *settings;
};

struct command {
    const char *name; /* as it is typed, such as "gpu-topk info" */
    const char *introduction;
    const struct flag_group *groups;
    const char *conclusion;
    int max_operands;
};

/* Reads the flags, and leaves the operands in argv from `optind` on. Returns false if the program is to exit
 * with `*status`, having printed --help, --version or what was wrong. */
bool flags_parse(const struct command *command, int argc, char **argv, int *status);

/* Says where to find the command's help, and returns the exit status for bad usage. */
int flags_suggest_help(const struct command *command);

/* Parsers, and the type of their field. */
flag_parser flag_switch;   /* uint32_t, set to 1 */
flag_parser flag_text;     /* const char *, which borrows argv */
flag_parser flag_name;     /* uint32_t, a value of the flag's `names` */
flag_parser flag_count;    /* uint32_t */
flag_parser flag_duration; /* uint32_t milliseconds, from 500ms, 30s, 2m or bare seconds */

/* Takes a decimal integer off the front of `*text`. */
bool flags_take_integer(const char **text, int64_t *value);

#endif
