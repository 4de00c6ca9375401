/* A bounded soak: well-behaved and ill-behaved clients share one daemon, which this program starts on
 * loopback.
 *
 * It fails if an honest client gets a wrong reply or none, if the daemon does not exit with 0, or if
 * descriptors and memory do not return to where they began. Pools fill and kernels load on first use, so the
 * beginning is taken after a short round of the same load. */
#include "tests/e2e/peer.h"
#include "tests/e2e/soak/clients.h"
#include "tests/support/oracle.h"

#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define USAGE "usage: soak [--seconds 1..3600] [--clients 10..400] [--backend cpu|gpu|auto] [--seed N]\n"
#define MIB (1024.0 * 1024.0)

/* What the allocator and the pools may keep for reuse beyond what the first round left them. */
#define MEMORY_SLACK (64 << 20)

struct settings {
    double seconds;
    size_t clients;
    const char *backend;
    uint64_t seed;
};

struct footprint {
    int descriptors;
    int64_t resident;
    int64_t budgeted; /* host memory, as the daemon counts it */
    int64_t on_gpu;
};

static bool read_settings(int count, char **arguments, struct settings *settings)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, 's'},
                                            {"clients", required_argument, NULL, 'c'},
                                            {"backend", required_argument, NULL, 'b'},
                                            {"seed", required_argument, NULL, 'r'},
                                            {0}};
    *settings = (struct settings){3, 200, "cpu", 1};
    for (int option; (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        switch (option) {
        case 's':
            settings->seconds = strtod(optarg, NULL);
            break;
        case 'c':
            settings->clients = strtoul(optarg, NULL, 10);
            break;
        case 'b':
            settings->backend = optarg;
            break;
        case 'r':
            settings->seed = strtoull(optarg, NULL, 10);
            break;
        default:
            return false;
        }
    }
    return optind == count && settings->seconds >= 1 && settings->seconds <= 3600 &&
           settings->clients >= 10 && settings->clients <= 400;
}

/* Prints a line for each kind of client, and returns whether all went well. */
static bool print_tallies(const struct client *clients, size_t count)
{
    printf("%-16s %8s %12s %12s %11s %7s\n", "kind", "clients", "connections", "verified", "overloaded",
           "faults");
    uint64_t verified = 0;
    uint64_t faults = 0;
    for (size_t kind = 0; kind < client_kind_count; kind++) {
        struct tally sum = {0};
        size_t members = 0;
        for (const struct client *client = clients; client < clients + count; client++) {
            if (client->kind == kind) {
                members++;
                sum.connections += client->tally.connections;
                sum.verified += client->tally.verified;
                sum.overloaded += client->tally.overloaded;
                sum.faults += client->tally.faults;
            }
        }
        printf("%-16s %8zu %12" PRIu64 " %12" PRIu64 " %11" PRIu64 " %7" PRIu64 "\n", client_kind_name(kind),
               members, sum.connections, sum.verified, sum.overloaded, sum.faults);
        verified += sum.verified;
        faults += sum.faults;
    }
    return verified && !faults;
}

static bool run_round(const struct daemon *daemon, const struct settings *settings, double seconds,
                      uint64_t seed)
{
    printf("\n%zu clients for %g s on %s\n", settings->clients, seconds, settings->backend);
    fflush(stdout);
    struct client *clients = oracle_allocate((int64_t)settings->clients, sizeof *clients);
    pthread_t *threads = oracle_allocate((int64_t)settings->clients, sizeof *threads);
    double deadline = clock_seconds() + seconds;
    size_t started = 0;
    for (; started < settings->clients; started++) {
        clients[started] = (struct client){
            daemon, settings->backend, deadline, client_kind_of(started), seed + started, {0}};
        if (pthread_create(&threads[started], NULL, client_run, &clients[started])) {
            fprintf(stderr, "cannot start client %zu\n", started);
            break;
        }
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    bool is_good = print_tallies(clients, started) && started == settings->clients;
    free(threads);
    free(clients);
    return is_good;
}

static bool is_idle(struct peer *watcher)
{
    return peer_counter(watcher, "connections") == 1 && peer_counter(watcher, "regions") == 0 &&
           peer_counter(watcher, "in_flight") == 0;
}

/* Waits until the daemon has let go of every client but the one that asks. */
static bool measure(const struct daemon *daemon, const char *moment, struct footprint *footprint)
{
    struct peer watcher;
    if (!peer_connect(&watcher, daemon->unix_address)) {
        fprintf(stderr, "%s\n", watcher.error);
        return false;
    }
    for (double start = clock_seconds(); !is_idle(&watcher) && !*watcher.error && keep_waiting(start);) {
    }
    bool has_settled = is_idle(&watcher);
    *footprint =
        (struct footprint){daemon_descriptor_count(daemon), daemon_memory(daemon, "VmRSS"),
                           peer_counter(&watcher, "host_memory"), peer_counter(&watcher, "gpu_memory")};
    printf("%s: %d descriptors, %.1f MiB resident (peak %.1f), %.1f MiB of the host budget, %.1f MiB on "
           "GPUs%s\n",
           moment, footprint->descriptors, (double)footprint->resident / MIB,
           (double)daemon_memory(daemon, "VmHWM") / MIB, (double)footprint->budgeted / MIB,
           (double)footprint->on_gpu / MIB,
           has_settled ? "" : "; connections, regions or requests are LEFT OVER");
    peer_close(&watcher);
    return has_settled;
}

static bool has_returned(const struct daemon *daemon, const struct footprint *before,
                         const struct footprint *after)
{
    bool is_back = after->descriptors == before->descriptors &&
                   after->budgeted <= before->budgeted + MEMORY_SLACK &&
                   after->on_gpu <= before->on_gpu + MEMORY_SLACK &&
                   (after->resident <= before->resident + MEMORY_SLACK || daemon_is_sanitized(daemon));
    if (!is_back) {
        fprintf(stderr, "descriptors or memory did not return to where they began\n");
    }
    return is_back;
}

static bool soak(const struct daemon *daemon, const struct settings *settings)
{
    struct footprint before;
    struct footprint after;
    uint64_t seed = settings->seed * 1000000;
    return measure(daemon, "at start", &before) &&
           run_round(daemon, settings, 1 + settings->seconds / 30, seed) &&
           measure(daemon, "before", &before) &&
           run_round(daemon, settings, settings->seconds, seed + 1000) && measure(daemon, "after", &after) &&
           has_returned(daemon, &before, &after);
}

int main(int count, char **arguments)
{
    struct settings settings;
    if (!read_settings(count, arguments, &settings)) {
        fputs(USAGE, stderr);
        return 2;
    }
    struct daemon daemon;
    if (!daemon_start(&daemon, FLAGS("--backend", settings.backend))) {
        return 1;
    }
    bool is_good = soak(&daemon, &settings);
    is_good &= daemon_stop(&daemon) == 0;
    puts(is_good ? "passed" : "FAILED");
    return !is_good;
}
