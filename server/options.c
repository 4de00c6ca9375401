#include "server/options.h"

#include "proto/names.h"
#include "proto/size.h"
#include "proto/text.h"
#include "server/log.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define TIB (UINT64_C(1) << 40)
#define DAY_MS (UINT64_C(24) * 3600 * 1000)

struct flag;
typedef gputopk_status flag_parser(const struct flag *flag, const char *text, void *value,
                                   struct failure *failure);

/* One flag, or with only `help` set, the heading of those that follow. */
struct flag {
    const char *name;
    const char *argument; /* NULL for a switch */
    flag_parser *parse;
    size_t offset;
    uint64_t min, max;
    const char *fallback; /* the default, as a user would write it */
    const char *help;
};

static gputopk_status expected(const char *what, const char *text, struct failure *failure)
{
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "must be %s, got %s", what,
                       text_quote(text, strlen(text)).text);
}

/* Reads the digits at the start of `text`, and returns what follows them; or NULL if there are none. */
static const char *read_digits(const char *text, int base, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isdigit((unsigned char)*text) && end != text && errno == 0 ? end : NULL;
}

static gputopk_status parse_switch(const struct flag *flag, const char *text, void *value,
                                   struct failure *failure)
{
    (void)flag;
    *(bool *)value = true;
    return text ? failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "takes no value") : GPUTOPK_OK;
}

static gputopk_status parse_text(const struct flag *flag, const char *text, void *value,
                                 struct failure *failure)
{
    (void)flag;
    *(const char **)value = text;
    return *text ? GPUTOPK_OK : expected("a name", text, failure);
}

static gputopk_status parse_count(const struct flag *flag, const char *text, void *value,
                                  struct failure *failure)
{
    uint64_t *count = value;
    const char *rest = read_digits(text, 10, count);
    if (rest && !*rest && *count >= flag->min && *count <= flag->max) {
        return GPUTOPK_OK;
    }
    char range[80];
    snprintf(range, sizeof range, "a whole number from %" PRIu64 " to %" PRIu64, flag->min, flag->max);
    return expected(range, text, failure);
}

static gputopk_status parse_mode(const struct flag *flag, const char *text, void *value,
                                 struct failure *failure)
{
    uint64_t *mode = value;
    const char *rest = read_digits(text, 8, mode);
    return rest && !*rest && *mode <= flag->max ? GPUTOPK_OK
                                                : expected("an octal mode such as 0660", text, failure);
}

static gputopk_status parse_size(const struct flag *flag, const char *text, void *value,
                                 struct failure *failure)
{
    uint64_t *bytes = value;
    gputopk_status status = size_parse(text, bytes, failure);
    if (status != GPUTOPK_OK || (*bytes >= flag->min && *bytes <= flag->max)) {
        return status;
    }
    char range[80];
    snprintf(range, sizeof range, "from %s to %s", size_format(flag->min).text, size_format(flag->max).text);
    return expected(range, text, failure);
}

static gputopk_status parse_duration(const struct flag *flag, const char *text, void *value,
                                     struct failure *failure)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"", 1e3}, {"m", 60e3}, {"h", 3600e3}};

    size_t digits = strspn(text, "0123456789.");
    char *unit = NULL;
    double number = strtod(text, &unit);
    for (size_t i = 0; digits > 0 && unit == text + digits && i < sizeof units / sizeof *units; i++) {
        double ms = number * units[i].ms;
        if (strcmp(unit, units[i].name) == 0 && ms >= (double)flag->min && ms <= (double)flag->max) {
            *(uint64_t *)value = (uint64_t)(ms * 1e3 + 1) / 1000; /* so that 1.001s is not cut to 1000ms */
            return GPUTOPK_OK;
        }
    }
    char range[80];
    snprintf(range, sizeof range, "a duration from %" PRIu64 "ms to 24h, such as 500ms or 30s", flag->min);
    return expected(range, text, failure);
}

static gputopk_status parse_backend(const struct flag *flag, const char *text, void *value,
                                    struct failure *failure)
{
    (void)flag;
    uint32_t backend = 0;
    if (!name_parse(NAMES_BACKEND, text, strlen(text), &backend)) {
        return expected(name_list(NAMES_BACKEND).text, text, failure);
    }
    *(uint64_t *)value = backend;
    return GPUTOPK_OK;
}

static gputopk_status parse_level(const struct flag *flag, const char *text, void *value,
                                  struct failure *failure)
{
    (void)flag;
    for (uint64_t level = 0; log_level_names[level]; level++) {
        if (strcasecmp(text, log_level_names[level]) == 0) {
            *(uint64_t *)value = level;
            return GPUTOPK_OK;
        }
    }
    return expected("error, warning, info or debug", text, failure);
}

static gputopk_status parse_address(const struct flag *flag, const char *text, void *value,
                                    struct failure *failure)
{
    (void)flag;
    struct address_list *list = value;
    if (list->count == OPTIONS_MAX_ADDRESSES) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "may be given at most %d times",
                           OPTIONS_MAX_ADDRESSES);
    }
    return address_parse(text, &list->items[list->count++], failure);
}

static gputopk_status parse_devices(const struct flag *flag, const char *text, void *value,
                                    struct failure *failure)
{
    struct device_list *list = value;
    list->count = 0;
    for (const char *rest = text; list->count < ENGINE_MAX_GPUS; rest++) {
        uint64_t ordinal = 0;
        rest = read_digits(rest, 10, &ordinal);
        if (!rest || ordinal > flag->max || (*rest && *rest != ',')) {
            break;
        }
        list->items[list->count++] = (int)ordinal;
        if (!*rest) {
            return GPUTOPK_OK;
        }
    }
    return expected("up to 16 GPU numbers, such as 0 or 0,2", text, failure);
}

#define AT(field) offsetof(struct options, field)

static const struct flag flags[] = {
    {.help = "Access"},
    {"listen", "ADDRESS", parse_address, AT(listen), 0, 0, NULL,
     "serve on unix:PATH, tcp:HOST:PORT or tcp:[IPV6]:PORT; may be repeated (default: gpu-topkd.sock in "
     "$XDG_RUNTIME_DIR, or else in /run/gpu-topkd)"},
    {"socket-mode", "MODE", parse_mode, AT(socket_mode), 0, 0777, "0660", "permissions of Unix sockets"},
    {"socket-group", "GROUP", parse_text, AT(socket_group), 0, 0, NULL,
     "group of Unix sockets, by name or number (default: the daemon's)"},
    {"token-file", "FILE", parse_text, AT(token_file), 0, 0, NULL,
     "make TCP clients present one of these tokens, one a line; read again on SIGHUP"},
    {"trust-network", NULL, parse_switch, AT(trust_network), 0, 0, NULL,
     "allow TCP beyond loopback without --token-file"},

    {.help = "Backends"},
    {"backend", "NAME", parse_backend, AT(backend), 0, 0, "auto",
     "auto uses the CPU and any GPUs; gpu refuses to start without one; cpu leaves the GPUs alone"},
    {"devices", "LIST", parse_devices, AT(devices), 0, 1023, NULL,
     "the GPUs to use, such as 0,2 (default: all)"},
    {"threads", "N", parse_count, AT(threads), 1, 1024, NULL,
     "threads that select on the CPU (default: one for each core)"},
    {"max-batch", "N", parse_count, AT(max_batch), 1, 4096, "256", "requests that share a run on a GPU"},

    {.help = "Limits"},
    {"max-request-size", "SIZE", parse_size, AT(max_request_bytes), 4 * KIB, 16384 * MIB, "1GiB",
     "one request or reply, and never over half of --max-host-memory; shared memory does not count"},
    {"max-host-memory", "SIZE", parse_size, AT(max_host_bytes), 4 * MIB, 64 * TIB, NULL,
     "host memory for all clients (default: half of the machine's, or of the container's limit)"},
    {"max-gpu-memory", "SIZE", parse_size, AT(max_gpu_bytes), MIB, 64 * TIB, NULL,
     "memory on each GPU; larger inputs are done in pieces (default: a quarter of what is free)"},
    {"max-backlog", "SIZE", parse_size, AT(max_backlog_bytes), 64 * KIB, 64 * TIB, NULL,
     "queued requests and unread replies at which a connection is paused, and never over an eighth of "
     "--max-host-memory (default: 256MiB)"},
    {"max-connections", "N", parse_count, AT(max_connections), 1, 1000000, "1024", "clients at a time"},
    {"io-timeout", "DURATION", parse_duration, AT(io_timeout_ms), 1, DAY_MS, "30s",
     "close a connection that leaves a message half sent, or a reply unread, for this long"},
    {"auth-timeout", "DURATION", parse_duration, AT(auth_timeout_ms), 1, DAY_MS, "5s",
     "close a connection that needs a token and has given none for this long"},
    {"gpu-timeout", "DURATION", parse_duration, AT(gpu_timeout_ms), 1, DAY_MS, "30s",
     "give up, and exit, when a GPU has not answered for this long"},

    {.help = "Operation"},
    {"metrics", "ADDRESS", parse_address, AT(metrics), 0, 0, NULL,
     "serve HTTP /healthz, /readyz and /metrics on tcp:HOST:PORT; may be repeated"},
    {"log-level", "LEVEL", parse_level, AT(log_level), 0, 0, "info", "error, warning, info or debug"},
    {"drain-delay", "DURATION", parse_duration, AT(drain_delay_ms), 0, DAY_MS, "0s",
     "on SIGTERM, fail /readyz but go on serving for this long"},
    {"grace-period", "DURATION", parse_duration, AT(grace_period_ms), 0, DAY_MS, "25s",
     "then give accepted requests this long to finish"},
    {"help", NULL, parse_switch, AT(help), 0, 0, NULL, "print this text and exit"},
    {"version", NULL, parse_switch, AT(version), 0, 0, NULL, "print the version and exit"},
};

enum { FLAG_COUNT = sizeof flags / sizeof *flags };

/* Finds the flag that "--name" or "--name=value" names. */
static const struct flag *flag_find(const char *word)
{
    if (strncmp(word, "--", 2) != 0) {
        return NULL;
    }
    size_t size = strcspn(word + 2, "=");
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (flag->name && strlen(flag->name) == size && memcmp(flag->name, word + 2, size) == 0) {
            return flag;
        }
    }
    return NULL;
}

static gputopk_status flag_apply(const struct flag *flag, const char *text, struct options *options,
                                 struct failure *failure)
{
    if (flag->argument && !text) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "--%s: needs a value (%s)", flag->name,
                           flag->argument);
    }
    struct failure cause;
    if (flag->parse(flag, text, (char *)options + flag->offset, &cause) != GPUTOPK_OK) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "--%s: %s", flag->name, cause.text);
    }
    return GPUTOPK_OK;
}

gputopk_status options_parse(int argc, char *const *argv, struct options *options, struct failure *failure)
{
    memset(options, 0, sizeof *options);
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (flag->fallback && flag_apply(flag, flag->fallback, options, failure) != GPUTOPK_OK) {
            return failure->status;
        }
    }
    for (int i = 1; i < argc; i++) {
        const char *word = strcmp(argv[i], "-h") == 0 ? "--help" : argv[i];
        const struct flag *flag = flag_find(word);
        if (!flag) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "unknown option %s",
                               text_quote(word, strlen(word)).text);
        }
        const char *text = strchr(word, '=');
        if (text) {
            text++;
        } else if (flag->argument && i + 1 < argc) {
            text = argv[++i];
        }
        if (flag_apply(flag, text, options, failure) != GPUTOPK_OK) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

/* The caps keep what one connection can hold, its backlog and one more request, short of the whole budget. */
void options_fit_memory(struct options *options, uint64_t memory)
{
    if (options->max_host_bytes == 0) {
        options->max_host_bytes = memory / 2 / MIB * MIB;
    }
    if (options->max_backlog_bytes == 0) {
        options->max_backlog_bytes = 256 * MIB;
    }
    if (options->max_backlog_bytes > options->max_host_bytes / 8) {
        options->max_backlog_bytes = options->max_host_bytes / 8;
    }
    if (options->max_request_bytes > options->max_host_bytes / 2) {
        options->max_request_bytes = options->max_host_bytes / 2;
    }
}

static void flag_print(const struct flag *flag, FILE *out)
{
    enum { INDENT = 28, WIDTH = 80 };
    char text[256];
    snprintf(text, sizeof text, flag->fallback ? "%s (default: %s)" : "%s", flag->help, flag->fallback);

    int column = fprintf(out, "  --%s %s", flag->name, flag->argument ? flag->argument : "");
    for (const char *word = text; *word; word += strspn(word, " ")) {
        int size = (int)strcspn(word, " ");
        if (column + 1 + size > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", column < INDENT ? INDENT - column : 1, "", size, word);
        word += size;
    }
    fputc('\n', out);
}

void options_print_help(FILE *out)
{
    fputs("Usage: gpu-topkd [OPTION]...\n"
          "Serve exact top-k selection, on GPUs or the CPU, over MessagePack-RPC.\n",
          out);
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (flag->name) {
            flag_print(flag, out);
        } else {
            fprintf(out, "\n%s:\n", flag->help);
        }
    }
    fputs("\n"
          "A SIZE is a number of bytes, or such as 64MiB or 2GiB. A DURATION is a number of\n"
          "seconds, or such as 500ms, 30s or 2m.\n"
          "\n"
          "The daemon stays in the foreground and logs to standard error. On SIGTERM or\n"
          "SIGINT it answers what it has accepted and exits with status 0. The status is 1\n"
          "if it could not start, lost a GPU or cut work short, and 2 for a bad option.\n"
          "\n"
          "Examples:\n"
          "  gpu-topkd\n"
          "  gpu-topkd --backend gpu --listen tcp:0.0.0.0:7070 --token-file tokens\n",
          out);
}
