#include "client/cli/dialect_flags.h"

#include "client/cli/input/table.h"

#include <ctype.h>

#define AT(name) .member = MEMBER(struct dialect, name)

static bool parse_lines(const struct flag_use *use)
{
    const char *argument = use->text;
    int64_t first = 1;
    int64_t last = INT64_MAX;
    bool valid = (*argument == '-' || flags_take_integer(&argument, &first)) && *argument++ == '-' &&
                 (!*argument || flags_take_integer(&argument, &last)) && !*argument;
    if (!valid || first < 1 || last < first) {
        return flag_must_be(use, "FIRST-LAST, FIRST- or -LAST, counted from 1");
    }
    struct dialect *dialect = use->member;
    dialect->first_line = (size_t)first;
    dialect->last_line = last == INT64_MAX ? 0 : (size_t)last;
    return true;
}

static bool parse_header(const struct flag_use *use)
{
    return flag_store(use, strcmp(use->flag->name, "header") == 0 ? HEADER_PRESENT : HEADER_ABSENT);
}

/* The character that `argument` names or is, else 0. */
static char named_character(const char *argument)
{
    static const struct {
        const char *name;
        char character;
    } names[] = {{"point", '.'},          {"comma", ','}, {"semicolon", ';'},
                 {"tab", '\t'},           {"\\t", '\t'},  {"space", DELIMITER_BLANKS},
                 {"none", DELIMITER_NONE}};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        if (strcasecmp(argument, names[i].name) == 0) {
            return names[i].character;
        }
    }
    return (char)(strlen(argument) == 1 ? argument[0] : 0);
}

static bool parse_delimiter(const struct flag_use *use)
{
    char delimiter = named_character(use->text);
    *(char *)use->member = delimiter;
    return (delimiter && isascii(delimiter) && !isalnum(delimiter) && !strchr("\"\r.+-", delimiter)) ||
           flag_must_be(use, "comma, semicolon, tab, space, none or a character such as |");
}

static bool parse_decimal(const struct flag_use *use)
{
    char mark = named_character(use->text);
    *(char *)use->member = mark;
    return mark == '.' || mark == ',' || flag_must_be(use, "point or comma");
}

const struct flag dialect_flags[] = {
    {"lines", "FIRST-LAST", "read only these lines; either end may be left out", parse_lines,
     .member.offset = 0},
    {"header", NULL, "the first line read names the columns", parse_header, AT(header)},
    {"no-header", NULL, "the first line read is data", parse_header, AT(header)},
    {"delimiter", "NAME", "comma, semicolon, tab, space, none or a character", parse_delimiter, AT(delimiter),
     .letter = 'd'},
    {"decimal", "MARK", "point or comma", parse_decimal, AT(decimal)},
    {"encoding", "NAME", "that of text with no byte-order mark, such as windows-1252 (default: UTF-8)",
     flag_text, AT(encoding)},
    {0},
};
