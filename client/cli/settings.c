#include "client/cli/settings.h"

#include "client/cli/dialect_flags.h"
#include "client/cli/field_flags.h"
#include "client/cli/input/element.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AT(name) .member = MEMBER(struct settings, name)

static const char introduction[] =
    "Usage: gpu-topk [FILE] [-k K] [OPTION]...\n"
    "  or:  gpu-topk COMMAND [OPTION]...\n"
    "Print the K largest numbers in each row of FILE, as chosen by a running gpu-topkd.\n"
    "\n"
    "FILE is a .npy array, whose last axis makes the rows, or a text table, in which each line is a row\n"
    "and a single column is one row. With no FILE, or with -, it reads standard input. Indices count\n"
    "from 0. A LIST is integers with commas between them, or @FILE.\n"
    "\n"
    "Commands, each with its own --help:\n"
    "  sample                      draw one element from each row of logits\n"
    "  load                        store a file's vectors in a collection\n"
    "  search                      find a collection's best vectors for each query\n"
    "  export                      write a collection to .npy files\n"
    "  list                        show the collections\n"
    "  drop                        remove one\n"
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

#define MASK_FLAG                                                                                            \
    {                                                                                                        \
        "mask", "FILE", "1 or 0 for each element of a row, or of every row; only a 1 may win", flag_text,    \
            AT(mask)                                                                                         \
    }

static const struct flag row_flags[] = {
    {"k", "LIST", "how many winners: one number, or one for each row", flag_text, AT(k), .fallback = "10",
     .letter = 'k'},
    MASK_FLAG,
    {"ids", "FILE", "an integer for each element of a row, or of every row, to print; -1 cannot win",
     flag_text, AT(ids)},
    {"offsets", "LIST", "cut all the numbers into rows at these positions, from 0 to the end", flag_text,
     AT(offsets)},
    {"starts", "LIST", "where the window of every row, or of each, starts", flag_text, AT(starts)},
    {"lengths", "LIST", "how long the window of every row, or of each, is", flag_text, AT(lengths)},
    {0},
};

static const struct flag input_flags[] = {
    {"dtype", "TYPE",
     "round the input to float16, bfloat16, float32, float64, float8_e4m3fn or float8_e5m2, or read it as "
     "int8 to int64 or uint8 to uint64",
     flag_name, AT(dialect.dtype), .names = NAMES_DTYPE},
    {"column", "NAME", "rank this column, and print the winning lines", flag_text, AT(dialect.column),
     .letter = 'c'},
    {"shape", "ROWSxN", "cut all the numbers into ROWS rows of N", flag_text, AT(shape)},
    {0},
};

static const struct flag output_flags[] = {
    {"json", NULL, "print JSON in place of a table", flag_switch, AT(json)},
    {"labels", "FILE", "a line of text for each element of a row, to print beside the winners", flag_text,
     AT(labels)},
    {"row-labels", "FILE", "a line of text for each row", flag_text, AT(row_labels)},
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
    if (!has_operand && isatty(STDIN_FILENO)) {
        return "name a file, or pipe numbers in";
    }
    if (!settings->is_sample && command_find(settings->path) && access(settings->path, F_OK) != 0) {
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

static bool parse(const struct command *command, int argc, char **argv, struct settings *settings,
                  int *status)
{
    const char *operand = NULL;
    if (!command_parse(command, argc, argv, settings, &operand, status)) {
        return false;
    }
    settings->path = operand ? operand : "-";
    const char *conflict = find_conflict(settings, operand != NULL);
    if (conflict) {
        *status = command_refuse(command, conflict);
    }
    return !conflict;
}

/* ---- The main command ---- */

static struct flag topk_flags[SCHEMA_MAX_FIELDS + 1];

static const struct flag_group rank_groups[] = {
    {"Each row", row_flags, 0},
    {"Ranking and result", topk_flags, offsetof(struct settings, options)},
    {"Input", input_flags, 0},
    {"Text tables", dialect_flags, offsetof(struct settings, dialect)},
    {"Output", output_flags, 0},
    {"Daemon", connection_flags, offsetof(struct settings, connection)},
    {0},
};

static const struct command rank_command = {"gpu-topk", introduction, rank_groups, .conclusion = conclusion};

bool settings_parse(int argc, char **argv, struct settings *settings, int *status)
{
    *settings = (struct settings){0};
    field_flags_make(&topk_schema, topk_flags);
    return parse(&rank_command, argc, argv, settings, status);
}

bool rank_accepts(int argc, char **argv)
{
    struct stat file;
    if (stat(argv[1], &file) != 0 || S_ISDIR(file.st_mode)) {
        return false;
    }
    field_flags_make(&topk_schema, topk_flags);
    return flags_parse(&rank_command, argc, argv, &(struct settings){0}, &(const char *){NULL},
                       &(struct failure){0}) != FLAGS_WRONG;
}

/* ---- sample ---- */

static bool parse_unsigned(const struct flag_use *use, uint64_t *value)
{
    errno = 0;
    *value = strtoull(use->text, NULL, 10);
    return (*use->text && !use->text[strspn(use->text, "0123456789")] && errno == 0) ||
           flag_must_be(use, "a whole number from 0 to 2^64 - 1");
}

static bool parse_seed(const struct flag_use *use)
{
    gputopk_number *seed = use->member;
    seed->dtype = GPUTOPK_UINT64;
    return parse_unsigned(use, &seed->as.u64);
}

static bool parse_step(const struct flag_use *use)
{
    return parse_unsigned(use, use->member);
}

static bool parse_min_p(const struct flag_use *use)
{
    gputopk_number number;
    if (!field_flags_number(&(struct flag_use){use->flag, use->text, &number, use->failure})) {
        return false;
    }
    *(double *)use->member = number_as_double(number);
    return true;
}

static const struct flag draw_flags[] = {
    {"temperature", "NUMBER", "divide the logits by this; 0 takes the best (default: 1)", field_flags_number,
     AT(draw.temperature), .letter = 't'},
    {"k", "LIST", "keep the best K: one number, or one for each row; 0 keeps all", flag_text, AT(k),
     .fallback = "0", .letter = 'k'},
    {"top-p", "NUMBER", "of those, keep the fewest that hold this share of the weight (default: 1)",
     field_flags_number, AT(draw.top_p)},
    {"min-p", "NUMBER", "of those, keep the ones that weigh this share of the best or more (default: 0)",
     parse_min_p, AT(draw.min_p)},
    {"seed", "N", "draw the same on every machine; all rows then share one random number", parse_seed,
     AT(draw.seed)},
    {"step", "N", "with --seed, which of its random numbers to use (default: 0)", parse_step, AT(draw.step)},
    MASK_FLAG,
    {0},
};

bool settings_parse_sample(int argc, char **argv, struct settings *settings, int *status)
{
    *settings = (struct settings){.is_sample = true};
    struct flag option_flags[SCHEMA_MAX_FIELDS + 1];
    field_flags_make(&sample_schema, option_flags);
    const struct flag_group groups[] = {
        {"The draw", draw_flags, 0},
        {"Ranking and result", option_flags, offsetof(struct settings, options)},
        {"Input", input_flags, 0},
        {"Text tables", dialect_flags, offsetof(struct settings, dialect)},
        {"Output", output_flags, 0},
        {"Daemon", connection_flags, offsetof(struct settings, connection)},
        {0},
    };
    const struct command command = {
        .name = "gpu-topk sample",
        .introduction =
            "Usage: gpu-topk sample [FILE] [OPTION]...\n"
            "Draw one element from the softmax of each row of FILE, and print it with its log-probability.\n"
            "FILE is read as by gpu-topk itself.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk sample logits.npy -t 0.8 --top-p 0.95 --seed 7 --labels tokens.txt\n",
    };
    return parse(&command, argc, argv, settings, status);
}
