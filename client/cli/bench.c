/* The flags of `gpu-topk bench`, and its report. */
#include "client/cli/bench.h"

#include "client/cli/bench_load.h"
#include "client/cli/connection.h"
#include "client/cli/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CLIENTS 1024
#define MAX_DEPTH 65536
#define MAX_BYTES (INT64_C(1) << 46)

struct bench_settings {
    struct connection_settings connection;
    struct bench_plan plan;
    uint32_t json;
};

static const char *const transport_names[] = {
    [GPUTOPK_TRANSPORT_INLINE] = "inline",
    [GPUTOPK_TRANSPORT_SHARED] = "shared",
    [GPUTOPK_TRANSPORT_CUDA_IPC] = "cuda",
};

static bool parse_transport(const struct flag *flag, const char *argument, void *field,
                            struct failure *failure)
{
    (void)flag;
    for (uint32_t i = 0; i < sizeof transport_names / sizeof transport_names[0]; i++) {
        if (strcmp(argument, transport_names[i]) == 0) {
            *(uint32_t *)field = i;
            return true;
        }
    }
    return REFUSE(failure, "must be inline, shared or cuda");
}

static bool parse_shape(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    struct bench_shape *shape = field;
    shape->rows = 1;
    bool valid = flags_take_integer(&argument, &shape->n);
    if (valid && (*argument == 'x' || *argument == ',')) {
        argument++;
        shape->rows = shape->n;
        valid = flags_take_integer(&argument, &shape->n);
    }
    if (!valid || *argument || shape->rows < 1 || shape->n < 1) {
        return REFUSE(failure, "must be ROWSxN or N, each 1 or more, such as 64x151936");
    }
    return shape->n <= MAX_BYTES / shape->rows || REFUSE(failure, "must fit in memory");
}

static bool parse_k(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    int64_t *k = field;
    return (flags_take_integer(&argument, k) && !*argument && *k >= 0) ||
           REFUSE(failure, "must be a whole number, 0 or more");
}

static bool parse_up_to(int64_t most, const char *argument, unsigned *field, struct failure *failure)
{
    int64_t count = 0;
    if (!flags_take_integer(&argument, &count) || *argument || count < 1 || count > most) {
        return REFUSE(failure, "must be a whole number from 1 to %" PRId64, most);
    }
    *field = (unsigned)count;
    return true;
}

static bool parse_clients(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    return parse_up_to(MAX_CLIENTS, argument, field, failure);
}

static bool parse_depth(const struct flag *flag, const char *argument, void *field, struct failure *failure)
{
    (void)flag;
    return parse_up_to(MAX_DEPTH, argument, field, failure);
}

#define FIELD(member) .offset = offsetof(struct bench_settings, member)

static const struct flag request_flags[] = {
    {"shape", "ROWSxN", "the rows in a request, and their length (default: 1x128256)", parse_shape,
     FIELD(plan.shape)},
    {"k", "K", "the winners in each row (default: 50)", parse_k, FIELD(plan.shape.k), .letter = 'k'},
    {"dtype", "TYPE", "such as bfloat16 or int32 (default: float32)", flag_name, FIELD(plan.shape.dtype),
     .names = NAMES_DTYPE},
    {"transport", "NAME",
     "inline, shared or cuda; cuda leaves the results on the GPU, and runs an empty kernel before each "
     "request, as a program that uses the GPU would (default: shared, or inline over TCP)",
     parse_transport, FIELD(plan.transport)},
    {"backend", "NAME", "auto, gpu or cpu (default: auto)", flag_name, FIELD(plan.backend),
     .names = NAMES_BACKEND},
    {0},
};

static const struct flag load_flags[] = {
    {"clients", "N", "connections, each with a thread and data of its own (default: 1)", parse_clients,
     FIELD(plan.clients), .letter = 'c'},
    {"depth", "N", "requests that each client keeps in flight (default: 1)", parse_depth, FIELD(plan.depth)},
    {"duration", "DURATION", "how long to measure, after a short warm-up (default: 3s)", flag_duration,
     FIELD(plan.duration_ms), .letter = 'd'},
    {"spin-us", "N",
     "poll for a reply for up to N microseconds before sleeping (default: briefly, while a GPU works)",
     flag_count, FIELD(connection.config.spin_us)},
    {"json", NULL, "print the report as JSON", flag_switch, FIELD(json)},
    {0},
};

static void show_progress(const struct bench_plan *plan, double seconds, uint64_t replies)
{
    fprintf(stderr, "\r%.1f of %.1f s, %" PRIu64 " replies, %.0f a second\033[K", seconds,
            plan->duration_ms / 1e3, replies, (double)replies / seconds);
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

static struct figures figures_of(const struct bench_plan *plan, const struct bench_tally *tally)
{
    const struct bench_histogram *latency = &tally->latency_ns;
    double per_second = (double)latency->count / tally->seconds;
    return (struct figures){
        .requests = latency->count,
        .per_second = per_second,
        .bytes_per_second = per_second * (double)plan->bytes,
        .p50_us = (double)bench_histogram_percentile(latency, 50) / 1e3,
        .p99_us = (double)bench_histogram_percentile(latency, 99) / 1e3,
        .max_us = (double)latency->greatest / 1e3,
    };
}

static void print_json(const struct bench_plan *plan, const struct bench_tally *tally)
{
    const struct bench_shape *shape = &plan->shape;
    struct figures figures = figures_of(plan, tally);
    printf("{\"shape\": [%" PRId64 ", %" PRId64 "], \"dtype\": \"%s\", \"k\": %" PRId64 ", ", shape->rows,
           shape->n, name_of(NAMES_DTYPE, shape->dtype), shape->k);
    printf("\"transport\": \"%s\", \"backend\": \"%s\", \"clients\": %u, \"depth\": %u, ",
           transport_names[plan->transport], name_of(NAMES_BACKEND, plan->backend), plan->clients,
           plan->depth);
    printf("\"seconds\": %.6f, \"requests\": %" PRIu64 ", \"on_gpu\": %" PRIu64 ", \"overloaded\": %" PRIu64
           ", ",
           tally->seconds, figures.requests, tally->on_gpu, tally->overloaded);
    printf("\"requests_per_second\": %.2f, \"bytes_per_second\": %.0f, ", figures.per_second,
           figures.bytes_per_second);
    printf("\"p50_us\": %.2f, \"p99_us\": %.2f, \"max_us\": %.2f}\n", figures.p50_us, figures.p99_us,
           figures.max_us);
}

static void print_report(const struct bench_plan *plan, const struct bench_tally *tally)
{
    const struct bench_shape *shape = &plan->shape;
    struct figures figures = figures_of(plan, tally);
    printf("request     %" PRId64 " x %" PRId64 " %s, k %" PRId64 ", transport %s, backend %s\n", shape->rows,
           shape->n, name_of(NAMES_DTYPE, shape->dtype), shape->k, transport_names[plan->transport],
           name_of(NAMES_BACKEND, plan->backend));
    printf("load        clients %u, depth %u, %.2f s\n", plan->clients, plan->depth, tally->seconds);
    printf("replies     %" PRIu64 ", all verified: %" PRIu64 " from a GPU, %" PRIu64 " from the CPU\n",
           figures.requests, tally->on_gpu, figures.requests - tally->on_gpu);
    if (tally->overloaded > 0) {
        printf("overloaded  %" PRIu64 " refused, and left out of the other figures\n", tally->overloaded);
    }
    printf("throughput  %.1f requests/s, %.3g GB/s\n", figures.per_second, figures.bytes_per_second / 1e9);
    printf("latency     p50 %.1f us, p99 %.1f us, max %.1f us\n", figures.p50_us, figures.p99_us,
           figures.max_us);
}

static bool measure(const struct bench_plan *plan, bool json)
{
    bool on_terminal = isatty(STDERR_FILENO);
    if (on_terminal) {
        fputs("making data and warming up", stderr);
    }
    struct bench_tally tally;
    struct failure failure;
    gputopk_status status = bench_load_run(plan, on_terminal ? show_progress : NULL, &tally, &failure);
    if (on_terminal) {
        fputs("\r\033[K", stderr);
    }
    if (status) {
        print_message(NULL, "%s: %s", gputopk_status_name(status), failure.text);
        return false;
    }
    (json ? print_json : print_report)(plan, &tally);
    return print_flush();
}

/* Shared memory is granted whatever its size, and filling too much of it would bring in the OOM killer. */
static bool fits_in_memory(const struct bench_plan *plan)
{
    double wanted = (double)plan->bytes * plan->clients;
    double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (wanted > present) {
        print_message(NULL, "--shape and --clients need %.1f GB of data, and this machine has %.1f GB",
                      wanted / 1e9, present / 1e9);
    }
    return wanted <= present;
}

/* Stands for the default transport until the address is known; no flag can ask for it. */
#define TRANSPORT_UNCHOSEN GPUTOPK_TRANSPORT_STAGED

static bool run(const struct bench_settings *settings)
{
    gputopk_client *connections[MAX_CLIENTS];
    struct bench_plan plan = settings->plan;
    plan.connections = connections;
    plan.bytes = (size_t)(plan.shape.rows * plan.shape.n) * gputopk_dtype_size(plan.shape.dtype);
    if (!fits_in_memory(&plan)) {
        return false;
    }

    unsigned opened = 0;
    while (opened < plan.clients && (connections[opened] = connection_open(&settings->connection))) {
        opened++;
    }
    if (opened > 0 && plan.transport == TRANSPORT_UNCHOSEN) {
        bool is_local = strncmp(gputopk_address(connections[0]), "unix:", strlen("unix:")) == 0;
        plan.transport = is_local ? GPUTOPK_TRANSPORT_SHARED : GPUTOPK_TRANSPORT_INLINE;
    }
    bool done = opened == plan.clients && measure(&plan, settings->json);
    while (opened > 0) {
        gputopk_close(connections[--opened]);
    }
    return done;
}

int bench_main(int argc, char **argv)
{
    struct bench_settings settings = {
        .connection.config.coalesce = 1,
        .plan = {.shape = {.dtype = GPUTOPK_FLOAT32, .rows = 1, .n = 128256, .k = 50},
                 .transport = TRANSPORT_UNCHOSEN,
                 .clients = 1,
                 .depth = 1,
                 .duration_ms = 3000},
    };
    const struct flag_group groups[] = {{"Each request", request_flags, &settings},
                                        {"The load", load_flags, &settings},
                                        {"Daemon", connection_flags, &settings.connection},
                                        {0}};
    const struct command command = {
        .name = "gpu-topk bench",
        .introduction =
            "Usage: gpu-topk bench [OPTION]...\n"
            "Load a running gpu-topkd with random data, verify every reply, and report throughput and\n"
            "latency. Ctrl-C ends the run early, with a report.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk bench --shape 64x151936 -k 50 --backend gpu\n"
                      "  gpu-topk bench --shape 4096 -k 10 --clients 64 --depth 32 --json\n",
    };
    int status = 0;
    if (!flags_parse(&command, argc, argv, &status)) {
        return status;
    }
    return run(&settings) ? EXIT_SUCCESS : EXIT_FAILURE;
}
