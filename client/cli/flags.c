#include "client/cli/flags.h"

#include "client/cli/print.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#define MAX_FLAGS 64
#define HELP_COLUMN 30
#define HELP_WIDTH 100

/* getopt_long() reports a flag by its letter, or by one of these. */
enum { CODE_HELP = 'h', CODE_VERSION = 256, CODE_FIRST_FLAG };

/* A command's flags as getopt_long() wants them; the three arrays are in the same order. */
struct index {
    struct option options[MAX_FLAGS + 3];
    const struct flag *flags[MAX_FLAGS];
    void *fields[MAX_FLAGS];
    int count;
    char letters[2 * MAX_FLAGS + 3];
};

static void build_index(const struct command *command, struct index *index)
{
    *index = (struct index){0};
    char *letter = index->letters;
    *letter++ = ':'; /* tells a missing argument from an unknown flag */
    *letter++ = CODE_HELP;
    for (const struct flag_group *group = command->groups; group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name && index->count < MAX_FLAGS; flag++) {
            int i = index->count++;
            index->flags[i] = flag;
            index->fields[i] = (char *)group->settings + flag->offset;
            index->options[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                                NULL, flag->letter ? flag->letter : CODE_FIRST_FLAG + i};
            if (flag->letter) {
                letter += sprintf(letter, "%c%s", flag->letter, flag->argument ? ":" : "");
            }
        }
    }
    index->options[index->count] = (struct option){"help", no_argument, NULL, CODE_HELP};
    index->options[index->count + 1] = (struct option){"version", no_argument, NULL, CODE_VERSION};
}

static void print_flag(const struct flag *flag)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    column += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
    column += printf("%*s", column < HELP_COLUMN ? HELP_COLUMN - column - 1 : 1, "");
    for (const char *word = flag->help; *word; word += strspn(word, " ")) {
        int size = (int)strcspn(word, " ");
        if (column + 1 + size > HELP_WIDTH) {
            column = printf("\n%*s", HELP_COLUMN - 1, "") - 1;
        }
        column += printf(" %.*s", size, word);
        word += size;
    }
    putchar('\n');
}

static void print_help(const struct command *command)
{
    fputs(command->introduction, stdout);
    for (const struct flag_group *group = command->groups; group->flags; group++) {
        printf("\n%s:\n", group->title);
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            print_flag(flag);
        }
    }
    puts("\nHelp:");
    print_flag(&(struct flag){.name = "help", .letter = CODE_HELP, .help = "print this help"});
    print_flag(&(struct flag){.name = "version", .help = "print the version"});
    fputs(command->conclusion ? command->conclusion : "", stdout);
}

/* Returns false, with the cause printed, if the flag is unknown or its argument is wrong. */
static bool apply(const struct index *index, int code, const char *word)
{
    int i = 0;
    while (i < index->count && index->options[i].val != code) {
        i++;
    }
    if (i == index->count) {
        const char letter[] = {'-', (char)optopt, '\0'};
        bool is_letter = optopt != 0 && optopt < CODE_VERSION && strncmp(word, "--", 2) != 0;
        print_message(is_letter ? letter : word, code == ':' ? "needs an argument" : "unknown flag");
        return false;
    }
    const struct flag *flag = index->flags[i];
    struct failure failure;
    if (!flag->parse(flag, optarg, index->fields[i], &failure)) {
        print_message(NULL, "--%s: %s, got %s", flag->name, failure.text, QUOTED(span_of(optarg)));
        return false;
    }
    return true;
}

int flags_suggest_help(const struct command *command)
{
    fprintf(stderr, "Try '%s --help'.\n", command->name);
    return EXIT_USAGE;
}

bool flags_parse(const struct command *command, int argc, char **argv, int *status)
{
    struct index index;
    build_index(command, &index);
    opterr = 0; /* its messages would repeat an argument unescaped */
    for (int code; (code = getopt_long(argc, argv, index.letters, index.options, NULL)) != -1;) {
        if (code == CODE_HELP || code == CODE_VERSION) {
            code == CODE_HELP ? print_help(command) : (void)puts("gpu-topk " GPUTOPK_VERSION);
            *status = print_flush() ? EXIT_SUCCESS : EXIT_FAILURE;
            return false;
        }
        if (!apply(&index, code, argv[optind - 1])) {
            *status = flags_suggest_help(command);
            return false;
        }
    }
    if (argc - optind > command->max_operands) {
        print_message(argv[optind + command->max_operands], "unexpected argument");
        *status = flags_suggest_help(command);
        return false;
    }
    return true;
}

bool flags_take_integer(const char **text, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    bool valid = end != *text && errno == 0;
    *text = end;
    return valid;
}

bool flag_switch(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag, (void)argument, (void)failure;
    *(uint32_t *)field = 1;
    return true;
}

bool flag_text(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    *(const char **)field = argument;
    return *argument || REFUSE(failure, "must not be empty");
}

bool flag_name(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    return name_parse(flag->names, argument, strlen(argument), field) ||
           REFUSE(failure, "must be %s", name_list(flag->names).text);
}

bool flag_count(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    int64_t count = 0;
    if (!flags_take_integer(&argument, &count) || *argument || count < 0 || count > UINT32_MAX) {
        return REFUSE(failure, "must be a whole number from 0 to %u", UINT32_MAX);
    }
    *(uint32_t *)field = (uint32_t)count;
    return true;
}

bool flag_duration(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"", 1e3}, {"m", 60e3}};

    char *unit = NULL;
    double amount = strtod(argument, &unit);
    for (size_t i = 0; i < sizeof units / sizeof units[0]; i++) {
        double ms = round(amount * units[i].ms);
        if (strcmp(unit, units[i].name) == 0 && ms >= 1 && ms <= UINT32_MAX) {
            *(uint32_t *)field = (uint32_t)ms;
            return true;
        }
    }
    return REFUSE(failure, "must be a time from 1 ms to 49 days, such as 500ms, 30s or 2m");
}
