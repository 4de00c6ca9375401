#include "client/cli/settings.h"

#include "client/cli/input/element.h"
#include "client/cli/input/numeral.h"
#include "client/cli/input/table.h"
#include "client/cli/print.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <unistd.h>

#define FIELD(member) .offset = offsetof(struct settings, member)

static const char introduction[] =
    "Usage: gpu-topk [FILE] [-k K] [OPTION]...\n"
    "  or:  gpu-topk info|stats|bench [OPTION]...\n"
    "Print the K largest numbers in each row of FILE, as chosen by a running gpu-topkd.\n"
    "\n"
    "FILE is a .npy array, whose last axis makes the rows, or a text table, in which each line is a row\n"
    "and a single column is one row. With no FILE, or with -, it reads standard input. Indices count\n"
    "from 0. A LIST is integers with commas between them, or @FILE.\n"
    "\n"
    "Commands, each with its own --help:\n"
    "  info                        show the daemon's version, devices and limits\n"
    "  stats                       show its counters, or with --watch their rates\n"
    "  bench                       put it under load, and measure throughput and latency\n";

static const char conclusion[] = "\n"
                                 "Examples:\n"
                                 "  $ seq 100 | gpu-topk -k 3\n"
                                 "  $ gpu-topk logits.npy -k 5 --labels tokens.txt\n"
                                 "  $ gpu-topk sales.csv --column price -k 3 --smallest --json\n"
                                 "\n"
                                 "Exit status:\n"
                                 "  0 on success, 1 if the input or the request failed, 2 on bad usage.\n";

static bool parse_number(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    struct numeral numeral;
    if (strchr(argument, ',') || !numeral_parse(span_of(argument), '.', &numeral) || isnan(numeral.nearest)) {
        return REFUSE(failure, "must be a number such as 12, -0.5 or 1e6");
    }
    *(gputopk_number *)field = numeral.number;
    return true;
}

static bool parse_scale(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    gputopk_number number;
    if (!parse_number(flag, argument, &number, failure)) {
        return false;
    }
    *(double *)field = number_as_double(number);
    return *(double *)field != 0 || REFUSE(failure, "must not be 0");
}

static bool parse_stride(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    int64_t *stride = field;
    return (flags_take_integer(&argument, stride) && !*argument && *stride > 0) ||
           REFUSE(failure, "must be a whole number, 1 or more");
}

static bool parse_lines(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    int64_t first = 1;
    int64_t last = INT64_MAX;
    bool valid = (*argument == '-' || flags_take_integer(&argument, &first)) && *argument++ == '-' &&
                 (!*argument || flags_take_integer(&argument, &last)) && !*argument;
    if (!valid || first < 1 || last < first) {
        return REFUSE(failure, "must be FIRST-LAST, FIRST- or -LAST, counted from 1");
    }
    struct dialect *dialect = field;
    dialect->first_line = (size_t)first;
    dialect->last_line = last == INT64_MAX ? 0 : (size_t)last;
    return true;
}

static bool parse_header(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)argument, (void)failure;
    *(enum header_choice *)field = strcmp(flag->name, "header") == 0 ? HEADER_PRESENT : HEADER_ABSENT;
    return true;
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

static bool parse_delimiter(const struct flag *flag, const char *argument, void *field,
                            struct failure *failure)
{
    (void)flag;
    char delimiter = named_character(argument);
    *(char *)field = delimiter;
    return (delimiter && isascii(delimiter) && !isalnum(delimiter) && !strchr("\"\r.+-", delimiter)) ||
           REFUSE(failure, "must be comma, semicolon, tab, space, none or a character such as |");
}

static bool parse_decimal(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    char mark = named_character(argument);
    *(char *)field = mark;
    return mark == '.' || mark == ',' || REFUSE(failure, "must be point or comma");
}

static const struct flag selection_flags[] = {
    {"k", "LIST", "how many winners: one number, or one for each row (default: 10)", flag_text, FIELD(k),
     .letter = 'k'},
    {"smallest", NULL, "select the smallest in place of the largest", flag_switch, FIELD(options.smallest),
     .letter = 's'},
    {"magnitude", NULL, "rank by absolute value", flag_switch, FIELD(options.magnitude)},
    {"threshold", "NUMBER", "only elements that rank at least as well may win", parse_number,
     FIELD(options.threshold)},
    {"mask", "FILE", "1 or 0 for each element of a row, or of every row; only a 1 may win", flag_text,
     FIELD(mask)},
    {"starts", "LIST", "where the window of every row, or of each, starts", flag_text, FIELD(starts)},
    {"lengths", "LIST", "how long the window of every row, or of each, is", flag_text, FIELD(lengths)},
    {"nan", "RULE", "greatest (default), omit or raise", flag_name, FIELD(options.nan), .names = NAMES_NAN},
    {"tie-break", "RULE", "prefer_smaller_index (default), prefer_larger_index or unspecified", flag_name,
     FIELD(options.tie_break), .names = NAMES_TIE_BREAK},
    {"determinism", "LEVEL", "gpu_to_gpu (default), run_to_run or not_guaranteed", flag_name,
     FIELD(options.determinism), .names = NAMES_DETERMINISM},
    {"backend", "NAME", "auto (default), gpu or cpu", flag_name, FIELD(options.backend),
     .names = NAMES_BACKEND},
    {0},
};

static const struct flag input_flags[] = {
    {"dtype", "TYPE",
     "round the input to float16, bfloat16, float32, float64, float8_e4m3fn or float8_e5m2, or read it as "
     "int8 "
     "to int64 or uint8 to uint64",
     flag_name, FIELD(dialect.dtype), .names = NAMES_DTYPE},
    {"shape", "ROWS,N", "cut all the numbers into ROWS rows of N", flag_text, FIELD(shape)},
    {"row-stride", "N", "with --shape, the elements from one row's start to the next", parse_stride,
     FIELD(options.row_stride)},
    {"offsets", "LIST", "cut all the numbers into rows at these positions, from 0 to the end", flag_text,
     FIELD(offsets)},
    {0},
};

static const struct flag table_flags[] = {
    {"column", "NAME", "rank this column, and print the winning lines", flag_text, FIELD(dialect.column),
     .letter = 'c'},
    {"lines", "FIRST-LAST", "read only these lines; either end may be left out", parse_lines, FIELD(dialect)},
    {"header", NULL, "the first line read names the columns", parse_header, FIELD(dialect.header)},
    {"no-header", NULL, "the first line read is data", parse_header, FIELD(dialect.header)},
    {"delimiter", "NAME", "comma, semicolon, tab, space, none or a character", parse_delimiter,
     FIELD(dialect.delimiter), .letter = 'd'},
    {"decimal", "MARK", "point or comma", parse_decimal, FIELD(dialect.decimal)},
    {"encoding", "NAME", "that of text with no byte-order mark, such as windows-1252 (default: UTF-8)",
     flag_text, FIELD(dialect.encoding)},
    {0},
};

static const struct flag output_flags[] = {
    {"json", NULL, "print JSON in place of a table", flag_switch, FIELD(json)},
    {"labels", "FILE", "a line of text for each element of a row, to print beside the winners", flag_text,
     FIELD(labels)},
    {"row-labels", "FILE", "a line of text for each row", flag_text, FIELD(row_labels)},
    {"ids", "FILE", "an integer for each element of a row, or of every row, to print; -1 cannot win",
     flag_text, FIELD(ids)},
    {"output-ordering", "NAME", "stable_sorted (default), ranked, sorted, unsorted or by_index", flag_name,
     FIELD(options.ordering), .names = NAMES_ORDERING},
    {"indices-only", NULL, "leave the values out", flag_switch, FIELD(options.indices_only)},
    {"index-dtype", "TYPE", "int64 (default) or int32", flag_name, FIELD(options.index_dtype),
     .names = NAMES_DTYPE},
    {"value-dtype", "TYPE", "cast the values to float32, float64 or an integer type, with saturation",
     flag_name, FIELD(options.value_dtype), .names = NAMES_DTYPE},
    {"value-scale", "NUMBER", "multiply the values by this before that cast", parse_scale,
     FIELD(options.value_scale)},
    {0},
};

static size_t count_standard_inputs(const struct settings *settings)
{
    const char *const files[] = {settings->path, settings->mask, settings->ids, settings->labels,
                                 settings->row_labels};
    const char *const lists[] = {settings->k, settings->shape, settings->offsets, settings->starts,
                                 settings->lengths};
    size_t count = 0;
    for (size_t i = 0; i < sizeof files / sizeof files[0]; i++) {
        count += files[i] && strcmp(files[i], "-") == 0;
    }
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        count += lists[i] && strcmp(lists[i], "@-") == 0;
    }
    return count;
}

/* What is wrong with the flags as a whole, else NULL. */
static const char *find_conflict(const struct settings *settings, bool has_operand)
{
    static const char *const commands[] = {"info", "stats", "bench", NULL};
    if (!has_operand && isatty(STDIN_FILENO)) {
        return "name a file, or pipe numbers in";
    }
    if (span_is_among(span_of(settings->path), commands) && access(settings->path, F_OK) != 0) {
        return "a command comes before its flags, as in: gpu-topk info --json";
    }
    if (count_standard_inputs(settings) > 1) {
        return "only one input can come from standard input";
    }
    if (settings->shape && settings->offsets) {
        return "--shape and --offsets both cut rows; give one";
    }
    if (settings->options.row_stride && !settings->shape) {
        return "--row-stride needs --shape";
    }
    if (settings->options.value_scale != 0 && !settings->options.value_dtype) {
        return "--value-scale needs --value-dtype";
    }
    if (settings->dialect.column && settings->dialect.header == HEADER_ABSENT) {
        return "--column looks for its name in the header, so it cannot go with --no-header";
    }
    return NULL;
}

bool settings_parse(int argc, char **argv, struct settings *settings, int *status)
{
    *settings = (struct settings){.k = "10"};
    const struct flag_group groups[] = {
        {"Selection", selection_flags, settings},
        {"Input", input_flags, settings},
        {"Text tables", table_flags, settings},
        {"Output", output_flags, settings},
        {"Daemon", connection_flags, &settings->connection},
        {0},
    };
    const struct command command = {"gpu-topk", introduction, groups, conclusion, 1};
    if (!flags_parse(&command, argc, argv, status)) {
        return false;
    }
    settings->path = optind < argc ? argv[optind] : "-";
    const char *conflict = find_conflict(settings, optind < argc);
    if (conflict) {
        print_message(NULL, "%s", conflict);
        *status = flags_suggest_help(&command);
    }
    return !conflict;
}
