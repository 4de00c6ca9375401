/* A program's flags as tables, from which come their parsing, their defaults and --help. */
#ifndef PROTO_FLAGS_H
#define PROTO_FLAGS_H

#include "proto/failure.h"
#include "proto/field.h"

#include <stdio.h>

/* One use of a flag. */
struct flag_use {
    const struct flag *flag;
    const char *text; /* its argument; NULL for a switch */
    void *member;     /* where its value goes */
    struct failure *failure;
};

/* Stores the value, or fails with what would be right. The failure need not name the flag. */
typedef bool flag_parser(const struct flag_use *use);

struct flag {
    const char *name;     /* NULL ends a table */
    const char *argument; /* its name in --help; NULL for a switch */
    const char *help;
    flag_parser *parse;
    struct member member; /* of the group's settings */
    uint64_t min, max;    /* of a count, size or duration; a `max` of 0 means what the member holds */
    const char *fallback; /* the default, as a user would write it */
    enum name_set names;
    char letter;
};

struct flag_group {
    const char *title;
    const struct flag *flags; /* NULL ends a list of groups */
    size_t offset;            /* of the group's settings within the command's */
};

struct command {
    const char *name; /* as it is typed, such as "gpu-topk info" */
    const char *introduction;
    const struct flag_group *groups;
    const char *conclusion;
    bool is_strict; /* it takes no prefix for a flag, and checks the words after --help or --version too */
    size_t more_operands; /* than one, for which flags_parse() is given an array */
};

enum flags_outcome { FLAGS_READ, FLAGS_HELP, FLAGS_VERSION, FLAGS_WRONG };

/* Stores the defaults and then reads argv[1] onwards. `operand` is NULL if the command takes none, and
 * otherwise points to NULL. It uses getopt_long(), and so is for one thread only. */
enum flags_outcome flags_parse(const struct command *command, int argc, char *const *argv, void *settings,
                               const char **operand, struct failure *failure);

void flags_print_help(const struct command *command, FILE *out);

/* The member of these is an integer of any size, or a bool. */
flag_parser flag_switch; /* sets it to 1 */
flag_parser flag_name;   /* one of the flag's `names` */
flag_parser flag_count;
flag_parser flag_size;     /* bytes, as size_parse() reads them */
flag_parser flag_duration; /* milliseconds, from 500ms, 30s, 2m, 1h or bare seconds */

/* The member is a const char *, which borrows argv. */
flag_parser flag_text;

/* For parsers: is true, having stored an integer; and is false, having failed with "must be ..., got TEXT".
 */
bool flag_store(const struct flag_use *use, uint64_t value);
__attribute__((format(printf, 2, 3))) bool flag_must_be(const struct flag_use *use, const char *format, ...);

/* Takes a decimal integer off the front of `*text`. */
bool flags_take_integer(const char **text, int64_t *value);

#endif
