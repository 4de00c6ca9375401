#include "client/cli/bench/run.h"

#include "client/cli/bench/client.h"
#include "client/cli/print.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define MAX_CLIENTS 1024
#define MAX_DEPTH 65536

/* Stands for the default transport until the address is known; no flag can ask for it. */
#define TRANSPORT_UNCHOSEN GPUTOPK_TRANSPORT_STAGED

struct bench_settings bench_defaults(void)
{
    return (struct bench_settings){
        .connection.config.coalesce = 1,
        .setup = {.transport = TRANSPORT_UNCHOSEN, .clients = 1, .depth = 1, .duration_ms = 3000},
    };
}

static const char *const transport_names[] = {
    [GPUTOPK_TRANSPORT_INLINE] = "inline",
    [GPUTOPK_TRANSPORT_SHARED] = "shared",
    [GPUTOPK_TRANSPORT_CUDA_IPC] = "cuda",
};

bool bench_parse_transport(const struct flag_use *use)
{
    for (uint32_t i = 0; i < sizeof transport_names / sizeof transport_names[0]; i++) {
        if (strcmp(use->text, transport_names[i]) == 0) {
            return flag_store(use, i);
        }
    }
    return flag_must_be(use, "inline, shared or cuda");
}

#define AT(name) .member = MEMBER(struct bench_settings, name)

const struct flag bench_load_flags[] = {
    {"clients", "N", "connections, each with a thread of its own (default: 1)", flag_count, AT(setup.clients),
     .min = 1, .max = MAX_CLIENTS, .letter = 'c'},
    {"depth", "N", "requests that each client keeps in flight (default: 1)", flag_count, AT(setup.depth),
     .min = 1, .max = MAX_DEPTH},
    {"duration", "DURATION", "how long to measure, after a short warm-up (default: 3s)", flag_duration,
     AT(setup.duration_ms), .min = 1, .letter = 'd'},
    {"spin-us", "N",
     "poll for a reply for up to N microseconds before sleeping (default: briefly, while a GPU works)",
     flag_count, AT(connection.config.spin_us)},
    {"json", NULL, "print the report as JSON", flag_switch, AT(json)},
    {0},
};

static void show_progress(const struct bench_setup *setup, double seconds, uint64_t replies)
{
    fprintf(stderr, "\r%.1f of %.1f s, %" PRIu64 " replies, %.0f a second\033[K", seconds,
            setup->duration_ms / 1e3, replies, (double)replies / seconds);
}

/* The figures that both forms of the report give. */
struct figures {
    uint64_t requests;
    double per_second;
    double bytes_per_second;
    double p50_us;
    double p99_us;
    double max_us;
};

static struct figures figures_of(const struct bench_setup *setup, const struct bench_tally *tally)
{
    const struct bench_histogram *latency = &tally->latency_ns;
    double per_second = (double)latency->count / tally->seconds;
    return (struct figures){
        .requests = latency->count,
        .per_second = per_second,
        .bytes_per_second = per_second * (double)setup->bytes,
        .p50_us = (double)bench_histogram_percentile(latency, 50) / 1e3,
        .p99_us = (double)bench_histogram_percentile(latency, 99) / 1e3,
        .max_us = (double)latency->greatest / 1e3,
    };
}

static void print_json(const struct bench_setup *setup, const struct bench_tally *tally)
{
    struct figures figures = figures_of(setup, tally);
    putchar('{');
    setup->method->describe(setup->request, true);
    printf("\"transport\": \"%s\", \"backend\": \"%s\", \"clients\": %u, \"depth\": %u, ",
           transport_names[setup->transport], name_of(NAMES_BACKEND, setup->backend), setup->clients,
           setup->depth);
    printf("\"seconds\": %.6f, \"requests\": %" PRIu64 ", \"on_gpu\": %" PRIu64 ", \"overloaded\": %" PRIu64
           ", ",
           tally->seconds, figures.requests, tally->on_gpu, tally->overloaded);
    printf("\"requests_per_second\": %.2f, \"bytes_per_second\": %.0f, ", figures.per_second,
           figures.bytes_per_second);
    if (setup->queries) {
        printf("\"queries_per_second\": %.2f, \"changed\": %" PRIu64 ", ",
               figures.per_second * (double)setup->queries, tally->changed);
    }
    printf("\"p50_us\": %.2f, \"p99_us\": %.2f, \"max_us\": %.2f}\n", figures.p50_us, figures.p99_us,
           figures.max_us);
}

static void print_report(const struct bench_setup *setup, const struct bench_tally *tally)
{
    struct figures figures = figures_of(setup, tally);
    fputs("request     ", stdout);
    setup->method->describe(setup->request, false);
    printf("transport %s, backend %s\n", transport_names[setup->transport],
           name_of(NAMES_BACKEND, setup->backend));
    printf("load        clients %u, depth %u, %.2f s\n", setup->clients, setup->depth, tally->seconds);
    printf("replies     %" PRIu64 ", %s: %" PRIu64 " from a GPU, %" PRIu64 " from the CPU\n",
           figures.requests, setup->queries ? "each compared with the first answer" : "all verified",
           tally->on_gpu, figures.requests - tally->on_gpu);
    if (tally->overloaded > 0) {
        printf("overloaded  %" PRIu64 " refused, and left out of the other figures\n", tally->overloaded);
    }
    if (tally->changed > 0) {
        printf("changed     %" PRIu64 " differed from it after a write to the collection\n", tally->changed);
    }
    printf("throughput  %.1f requests/s, ", figures.per_second);
    if (setup->queries) {
        printf("%.1f queries/s\n", figures.per_second * (double)setup->queries);
    } else {
        printf("%.3g GB/s\n", figures.bytes_per_second / 1e9);
    }
    printf("latency     p50 %.1f us, p99 %.1f us, max %.1f us\n", figures.p50_us, figures.p99_us,
           figures.max_us);
}

static bool measure(const struct bench_setup *setup, bool json)
{
    bool on_terminal = isatty(STDERR_FILENO);
    if (on_terminal) {
        fputs("making data and warming up", stderr);
    }
    struct bench_tally tally;
    struct failure failure;
    gputopk_status status = bench_load_run(setup, on_terminal ? show_progress : NULL, &tally, &failure);
    if (on_terminal) {
        fputs("\r\033[K", stderr);
    }
    if (status) {
        print_message(NULL, "%s: %s", gputopk_status_name(status), failure.text);
        return false;
    }
    (json ? print_json : print_report)(setup, &tally);
    return print_flush();
}

/* Memory is granted freely, and filling too much of it would bring in the OOM killer. */
bool bench_fits_in_memory(double bytes, const char *flags)
{
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (bytes > present) {
        print_message(NULL, "%s need %.1f GB of data, and this machine has %.1f GB", flags, bytes / 1e9,
                      present / 1e9);
    }
    return bytes <= present;
}

bool bench_run(const struct bench_settings *settings)
{
    gputopk_client *connections[MAX_CLIENTS];
    struct bench_setup setup = settings->setup;
    setup.connections = connections;
    unsigned opened = 0;
    while (opened < setup.clients && (connections[opened] = connection_open(&settings->connection))) {
        opened++;
    }
    if (opened > 0 && setup.transport == TRANSPORT_UNCHOSEN) {
        setup.transport =
            connection_is_local(connections[0]) ? GPUTOPK_TRANSPORT_SHARED : GPUTOPK_TRANSPORT_INLINE;
    }
    bool done = opened == setup.clients && measure(&setup, settings->json);
    while (opened > 0) {
        gputopk_close(connections[--opened]);
    }
    return done;
}
