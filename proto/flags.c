#include "proto/flags.h"

#include "proto/size.h"
#include "proto/text.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64, HELP_COLUMN = 30, HELP_WIDTH = 80, HOUR_MS = 3600 * 1000 };

/* getopt_long() reports an operand so, and a flag by its letter or else from CODE_FIRST_FLAG on. */
enum { CODE_OPERAND = 1, CODE_FIRST_FLAG = 256 };

static const struct flag help_flags[] = {
    {.name = "help", .help = "print this help", .letter = 'h'},
    {.name = "version", .help = "print the version"},
    {0},
};

/* A command's flags as getopt_long() wants them; the first three arrays are in the same order. */
struct index {
    struct option options[MAX_FLAGS + 1];
    const struct flag *flags[MAX_FLAGS];
    void *settings[MAX_FLAGS];
    char letters[2 * MAX_FLAGS + 3];
    int count;
};

static bool apply(const struct flag *flag, void *settings, const char *text, struct failure *failure)
{
    struct failure cause;
    return flag->parse(&(struct flag_use){flag, text, (char *)settings + flag->member.offset, &cause}) ||
           REFUSE(failure, "--%s: %s", flag->name, cause.text);
}

static bool index_add(struct index *index, const struct flag *flags, void *settings, struct failure *failure)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        int i = index->count++;
        assert(i < MAX_FLAGS);
        index->flags[i] = flag;
        index->settings[i] = settings;
        index->options[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                            NULL, flag->letter ? flag->letter : CODE_FIRST_FLAG + i};
        if (flag->letter) {
            sprintf(strchr(index->letters, '\0'), "%c%s", flag->letter, flag->argument ? ":" : "");
        }
        if (flag->fallback && !apply(flag, settings, flag->fallback, failure)) {
            return false;
        }
    }
    return true;
}

static enum flags_outcome refuse_word(const char *word, const char *why, struct failure *failure)
{
    char escaped[FAILURE_TEXT_SIZE / 2];
    text_escape(escaped, sizeof escaped, word, strlen(word));
    failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: %s", escaped, why);
    return FLAGS_WRONG;
}

/* `code` is what getopt_long() made of `word`, or of a letter in it. */
static enum flags_outcome read_flag(const struct command *command, const struct index *index, int code,
                                    const char *word, struct failure *failure)
{
    int i = 0;
    while (i < index->count && index->options[i].val != code) {
        i++;
    }
    bool is_long = word[1] == '-';
    if (i == index->count ||
        (is_long && command->is_strict && strcspn(word + 2, "=") != strlen(index->flags[i]->name))) {
        const char *why = code == '?' && is_long && optopt ? "takes no argument" : "unknown flag";
        return refuse_word(is_long ? word : (const char[]){'-', (char)optopt, '\0'},
                           code == ':' ? "needs an argument" : why, failure);
    }
    if (!index->flags[i]->parse) {
        return code == 'h' ? FLAGS_HELP : FLAGS_VERSION;
    }
    return apply(index->flags[i], index->settings[i], optarg, failure) ? FLAGS_READ : FLAGS_WRONG;
}

enum flags_outcome flags_parse(const struct command *command, int argc, char *const *argv, void *settings,
                               const char **operand, struct failure *failure)
{
    /* These two marks keep the words in order, and tell a missing argument from an unknown flag. */
    struct index index = {.letters = "-:"};
    index_add(&index, help_flags, NULL, failure);
    for (const struct flag_group *group = command->groups; group->flags; group++) {
        if (!index_add(&index, group->flags, (char *)settings + group->offset, failure)) {
            return FLAGS_WRONG;
        }
    }
    optind = 0; /* starts afresh */
    enum flags_outcome outcome = FLAGS_READ;
    const char *stray = NULL;
    bool flags_ended = false;
    for (int next = 1; next < argc; next = optind) {
        int code = flags_ended ? CODE_OPERAND : getopt_long(argc, argv, index.letters, index.options, NULL);
        if (code == -1) { /* "--" */
            flags_ended = true;
        } else if (code == CODE_OPERAND) {
            size_t taken = 0;
            while (operand && taken < command->more_operands && operand[taken]) {
                taken++;
            }
            const char **place = operand && !operand[taken] ? operand + taken : &stray;
            *place = *place ? *place : argv[next];
            optind = next + 1;
        } else {
            enum flags_outcome read = read_flag(command, &index, code, argv[next], failure);
            if (read == FLAGS_WRONG || (read != FLAGS_READ && !command->is_strict)) {
                return read;
            }
            outcome = read == FLAGS_READ || outcome == FLAGS_HELP ? outcome : read;
        }
    }
    return stray ? refuse_word(stray, "unexpected argument", failure) : outcome;
}

static void print_group(const char *title, const struct flag *flags, FILE *out)
{
    fprintf(out, "\n%s:\n", title);
    for (const struct flag *flag = flags; flag->name; flag++) {
        char text[320];
        snprintf(text, sizeof text, flag->fallback ? "%s (default: %s)" : "%s", flag->help, flag->fallback);
        int column = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
        column += fprintf(out, "--%s %s ", flag->name, flag->argument ? flag->argument : "");
        for (const char *word = text; *word; word += strspn(word, " ")) {
            int size = (int)strcspn(word, " ");
            if (column + 1 + size > HELP_WIDTH) {
                column = fprintf(out, "\n") - 1;
            }
            column +=
                fprintf(out, "%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", size, word);
            word += size;
        }
        fputc('\n', out);
    }
}

void flags_print_help(const struct command *command, FILE *out)
{
    fputs(command->introduction, out);
    for (const struct flag_group *group = command->groups; group->flags; group++) {
        print_group(group->title, group->flags, out);
    }
    print_group("Help", help_flags, out);
    fputs(command->conclusion ? command->conclusion : "", out);
}

/* ---- Parsers ---- */

bool flag_store(const struct flag_use *use, uint64_t value)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrower integer is the first bytes");
    memcpy(use->member, &value, use->flag->member.size);
    return true;
}

bool flag_must_be(const struct flag_use *use, const char *format, ...)
{
    char wanted[FAILURE_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(wanted, sizeof wanted, format, arguments);
    va_end(arguments);
    return REFUSE(use->failure, "must be %s, got %s", wanted, text_quote(use->text, strlen(use->text)).text);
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

static uint64_t max_of(const struct flag *flag)
{
    uint64_t held = flag->member.size == sizeof(uint32_t) ? UINT32_MAX : INT64_MAX;
    return flag->max ? flag->max : held;
}

static bool store_within_bounds(const struct flag_use *use, uint64_t value)
{
    return value >= use->flag->min && value <= max_of(use->flag) && flag_store(use, value);
}

bool flag_switch(const struct flag_use *use)
{
    return flag_store(use, 1);
}

bool flag_text(const struct flag_use *use)
{
    *(const char **)use->member = use->text;
    return *use->text || REFUSE(use->failure, "must not be empty");
}

bool flag_name(const struct flag_use *use)
{
    uint32_t value = 0;
    return (name_parse(use->flag->names, use->text, strlen(use->text), &value) && flag_store(use, value)) ||
           flag_must_be(use, "%s", name_list(use->flag->names).text);
}

bool flag_count(const struct flag_use *use)
{
    const char *rest = use->text;
    int64_t count = 0;
    return (flags_take_integer(&rest, &count) && !*rest && store_within_bounds(use, (uint64_t)count)) ||
           flag_must_be(use, "a whole number from %" PRIu64 " to %" PRIu64, use->flag->min,
                        max_of(use->flag));
}

bool flag_size(const struct flag_use *use)
{
    uint64_t bytes = 0;
    return size_parse(use->text, &bytes, use->failure) == GPUTOPK_OK &&
           (store_within_bounds(use, bytes) ||
            flag_must_be(use, "from %s to %s", size_format(use->flag->min).text,
                         size_format(max_of(use->flag)).text));
}

bool flag_duration(const struct flag_use *use)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"", 1e3}, {"m", 60e3}, {"h", HOUR_MS}};

    char *unit = NULL;
    double amount = strtod(use->text, &unit);
    for (size_t i = 0; unit != use->text && amount >= 0 && i < sizeof units / sizeof units[0]; i++) {
        double ms = amount * units[i].ms + 0.5;
        if (strcmp(unit, units[i].name) == 0 && ms < 0x1p63 && store_within_bounds(use, (uint64_t)ms)) {
            return true;
        }
    }
    return flag_must_be(use, "a duration from %" PRIu64 "ms to %" PRIu64 "h, such as 500ms, 30s or 2m",
                        use->flag->min, max_of(use->flag) / HOUR_MS);
}
