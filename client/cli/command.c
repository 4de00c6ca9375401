#include "client/cli/command.h"

#include "client/cli/print.h"

#include <stdlib.h>

#define EXIT_USAGE 2

const struct named_command *command_find(const char *name)
{
    static const struct named_command commands[] = {
        {"info", info_main, false},    {"stats", stats_main, false}, {"bench", bench_main, false},
        {"sample", sample_main, true}, {"load", load_main, true},    {"search", search_main, true},
        {"export", export_main, true}, {"list", list_main, true},    {"drop", drop_main, true},
    };
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++) {
        if (strcmp(name, commands[i].name) == 0) {
            return &commands[i];
        }
    }
    return NULL;
}

int command_refuse(const struct command *command, const char *why)
{
    print_message(NULL, "%s", why);
    fprintf(stderr, "Try '%s --help'.\n", command->name);
    return EXIT_USAGE;
}

bool command_parse(const struct command *command, int argc, char **argv, void *settings, const char **operand,
                   int *status)
{
    struct failure failure;
    switch (flags_parse(command, argc, argv, settings, operand, &failure)) {
    case FLAGS_READ:
        return true;
    case FLAGS_WRONG:
        *status = command_refuse(command, failure.text);
        return false;
    case FLAGS_HELP:
        flags_print_help(command, stdout);
        break;
    case FLAGS_VERSION:
        puts("gpu-topk " GPUTOPK_VERSION);
        break;
    }
    *status = print_flush() ? EXIT_SUCCESS : EXIT_FAILURE;
    return false;
}

bool shape_parse(const char *text, int64_t *rows, int64_t *n)
{
    *rows = 1;
    bool valid = flags_take_integer(&text, n);
    if (valid && (*text == 'x' || *text == ',')) {
        text++;
        *rows = *n;
        valid = flags_take_integer(&text, n);
    }
    return valid && !*text && *rows > 0 && *n > 0;
}
