#include "server/base/options.h"

#include "proto/flags.h"
#include "server/base/log.h"
#include "server/base/sizes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TIB (UINT64_C(1) << 40)
#define DAY_MS (UINT64_C(24) * 3600 * 1000)

static bool parse_mode(const struct flag_use *use)
{
    uint64_t mode = strtoull(use->text, NULL, 8);
    bool is_octal = *use->text && !use->text[strspn(use->text, "01234567")];
    return (is_octal && mode <= 0777 && flag_store(use, mode)) ||
           flag_must_be(use, "an octal mode such as 0660");
}

static bool parse_level(const struct flag_use *use)
{
    for (uint64_t level = 0; log_level_names[level]; level++) {
        if (strcasecmp(use->text, log_level_names[level]) == 0) {
            return flag_store(use, level);
        }
    }
    return flag_must_be(use, "error, warning, info or debug");
}

static bool parse_address(const struct flag_use *use)
{
    struct address_list *list = use->member;
    if (list->count == OPTIONS_MAX_ADDRESSES) {
        return REFUSE(use->failure, "may be given at most %d times", OPTIONS_MAX_ADDRESSES);
    }
    return address_parse(use->text, &list->items[list->count++], use->failure) == GPUTOPK_OK;
}

static bool parse_devices(const struct flag_use *use)
{
    struct device_list *list = use->member;
    list->count = 0;
    for (const char *rest = use->text; list->count < OPTIONS_MAX_DEVICES; rest++) {
        int64_t ordinal = 0;
        if (!flags_take_integer(&rest, &ordinal) || (uint64_t)ordinal > use->flag->max ||
            (*rest && *rest != ',')) {
            break;
        }
        list->items[list->count++] = (int)ordinal;
        if (!*rest) {
            return true;
        }
    }
    return flag_must_be(use, "up to 16 GPU numbers, such as 0 or 0,2");
}

#define AT(name) .member = MEMBER(struct options, name)

static const struct flag access_flags[] = {
    {"listen", "ADDRESS",
     "serve on unix:PATH, tcp:HOST:PORT or tcp:[IPV6]:PORT; may be repeated (default: gpu-topkd.sock in "
     "$XDG_RUNTIME_DIR, or else in /run/gpu-topkd)",
     parse_address, AT(listen)},
    {"socket-mode", "MODE", "permissions of Unix sockets", parse_mode, AT(socket_mode), .fallback = "0660"},
    {"socket-group", "GROUP", "group of Unix sockets, by name or number (default: the daemon's)", flag_text,
     AT(socket_group)},
    {"token-file", "FILE", "make TCP clients present one of these tokens, one a line; read again on SIGHUP",
     flag_text, AT(token_file)},
    {"read-token-file", "FILE", "the same, for clients that may not change collections", flag_text,
     AT(read_token_file)},
    {"trust-network", NULL, "allow TCP beyond loopback without tokens", flag_switch, AT(trust_network)},
    {0},
};

static const struct flag collection_flags[] = {
    {"data-dir", "DIR", "keep collections in this folder (default: they last until the daemon ends)",
     flag_text, AT(data_dir)},
    {"read-only", NULL, "let no client change collections", flag_switch, AT(read_only)},
    {"max-collection-memory", "SIZE",
     "host memory for all collections, beside --max-host-memory (default: two fifths of the machine's, or of "
     "the container's limit)",
     flag_size, AT(max_collection_bytes), .min = MIB, .max = 64 * TIB},
    {"max-collection-gpu-memory", "SIZE",
     "memory for them on each GPU, beside --max-gpu-memory (default: nine tenths of what that leaves free)",
     flag_size, AT(max_collection_gpu_bytes), .min = KIB, .max = 64 * TIB},
    {0},
};

static const struct flag backend_flags[] = {
    {"backend", "NAME",
     "auto uses the CPU and any GPUs; gpu refuses to start without one; cpu leaves the GPUs alone", flag_name,
     AT(backend), .names = NAMES_BACKEND, .fallback = "auto"},
    {"devices", "LIST", "the GPUs to use, such as 0,2 (default: all)", parse_devices, AT(devices),
     .max = 1023},
    {"threads", "N", "threads that select on the CPU (default: one for each core)", flag_count, AT(threads),
     .min = 1, .max = 1024},
    {"max-batch", "N", "requests that share a run on a GPU", flag_count, AT(max_batch), .min = 1, .max = 4096,
     .fallback = "256"},
    {0},
};

static const struct flag limit_flags[] = {
    {"max-request-size", "SIZE",
     "one request or reply, and never over half of --max-host-memory; shared memory does not count",
     flag_size, AT(max_request_bytes), .min = 4 * KIB, .max = 16384 * MIB, .fallback = "1GiB"},
    {"max-host-memory", "SIZE",
     "host memory for all clients (default: half of the machine's, or of the container's limit)", flag_size,
     AT(max_host_bytes), .min = 4 * MIB, .max = 64 * TIB},
    {"max-gpu-memory", "SIZE",
     "memory on each GPU; larger inputs are done in pieces (default: a quarter of what is free)", flag_size,
     AT(max_gpu_bytes), .min = MIB, .max = 64 * TIB},
    {"max-backlog", "SIZE",
     "queued requests and unread replies at which a connection is paused, and never over an eighth of "
     "--max-host-memory (default: 256MiB)",
     flag_size, AT(max_backlog_bytes), .min = 64 * KIB, .max = 64 * TIB},
    {"max-connections", "N", "clients at a time", flag_count, AT(max_connections), .min = 1, .max = 1000000,
     .fallback = "1024"},
    {"io-timeout", "DURATION",
     "close a connection that leaves a message half sent, or a reply unread, for this long", flag_duration,
     AT(io_timeout_ms), .min = 1, .max = DAY_MS, .fallback = "30s"},
    {"auth-timeout", "DURATION", "close a connection that needs a token and has given none for this long",
     flag_duration, AT(auth_timeout_ms), .min = 1, .max = DAY_MS, .fallback = "5s"},
    {"gpu-timeout", "DURATION", "give up, and exit, when a GPU has not answered for this long", flag_duration,
     AT(gpu_timeout_ms), .min = 1, .max = DAY_MS, .fallback = "30s"},
    {0},
};

static const struct flag operation_flags[] = {
    {"metrics", "ADDRESS", "serve HTTP /healthz, /readyz and /metrics on tcp:HOST:PORT; may be repeated",
     parse_address, AT(metrics)},
    {"log-level", "LEVEL", "error, warning, info or debug", parse_level, AT(log_level), .fallback = "info"},
    {"drain-delay", "DURATION", "on SIGTERM, fail /readyz but go on serving for this long", flag_duration,
     AT(drain_delay_ms), .max = DAY_MS, .fallback = "0s"},
    {"grace-period", "DURATION", "then give accepted requests this long to finish", flag_duration,
     AT(grace_period_ms), .max = DAY_MS, .fallback = "25s"},
    {0},
};

static const char introduction[] = "Usage: gpu-topkd [OPTION]...\n"
                                   "  or:  gpu-topkd backup --data-dir DIR NAME FILE\n"
                                   "  or:  gpu-topkd restore --data-dir DIR FILE [NAME]\n"
                                   "Serve exact top-k selection, on GPUs or the CPU, over MessagePack-RPC.\n";

static const char conclusion[] =
    "\n"
    "A SIZE is a number of bytes, or such as 64MiB or 2GiB. A DURATION is a number of\n"
    "seconds, or such as 500ms, 30s or 2m.\n"
    "\n"
    "The daemon stays in the foreground and logs to standard error. On SIGTERM or\n"
    "SIGINT it answers what it has accepted and exits with status 0. The status is 1\n"
    "if it could not start, lost a GPU or cut work short, and 2 for a bad option.\n"
    "\n"
    "Examples:\n"
    "  gpu-topkd\n"
    "  gpu-topkd --backend gpu --listen tcp:0.0.0.0:7070 --token-file tokens\n";

static const struct flag_group groups[] = {
    {"Access", access_flags, 0}, {"Backends", backend_flags, 0},    {"Collections", collection_flags, 0},
    {"Limits", limit_flags, 0},  {"Operation", operation_flags, 0}, {0}};

static const struct command command = {"gpu-topkd", introduction, groups, conclusion, .is_strict = true};

gputopk_status options_parse(int argc, char *const *argv, struct options *options, struct failure *failure)
{
    memset(options, 0, sizeof *options);
    enum flags_outcome outcome = flags_parse(&command, argc, argv, options, NULL, failure);
    options->help = outcome == FLAGS_HELP;
    options->version = outcome == FLAGS_VERSION;
    return outcome == FLAGS_WRONG ? failure->status : GPUTOPK_OK;
}

void options_print_help(FILE *out)
{
    flags_print_help(&command, out);
}

/* The caps keep what one connection can hold, its backlog and one more request, short of the whole budget. */
void options_fit_memory(struct options *options, uint64_t memory)
{
    if (options->max_host_bytes == 0) {
        options->max_host_bytes = memory / 2 / MIB * MIB;
    }
    if (options->max_collection_bytes == 0) {
        options->max_collection_bytes = memory / 5 * 2 / MIB * MIB;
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
