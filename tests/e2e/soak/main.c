/* A bounded soak: well-behaved and ill-behaved clients share one daemon, which this program starts on
 * loopback.
 *
 * It fails if an honest client gets a wrong reply or none, if the daemon does not exit with 0, or if
 * descriptors and memory do not return to where they began. The pageable memory that the daemon counts must
 * return to the very byte. The rest is compared with its level after a short first round, in which kernels
 * load and pools fill. */
#include "tests/e2e/peer.h"
#include "tests/e2e/soak/clients.h"
#include "tests/e2e/soak/collection.h"
#include "tests/support/oracle.h"

#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define USAGE "usage: soak [--seconds 1..3600] [--clients 10..400] [--backend cpu|gpu|auto] [--seed N]\n"
#define MIB (1024.0 * 1024.0)

/* What malloc() may keep in its arenas. */
#define RESIDENT_SLACK (32 << 20)

struct settings {
    double seconds;
    size_t clients;
    const char *backend;
    uint64_t seed;
};

struct footprint {
    bool is_idle; /* no region, no request, and no connection but the one that asks */
    int descriptors;
    int64_t resident;
    int64_t budgeted; /* host memory, as the daemon counts it */
    int64_t pinned;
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
    struct shared_collection *collection = collection_create(daemon, seed);
    if (!collection) {
        return false;
    }
    struct client *clients = oracle_allocate((int64_t)settings->clients, sizeof *clients);
    pthread_t *threads = oracle_allocate((int64_t)settings->clients, sizeof *threads);
    double deadline = clock_seconds() + seconds;
    size_t started = 0;
    for (; started < settings->clients; started++) {
        clients[started] = (struct client){
            daemon, collection, settings->backend, deadline, client_kind_of(started), seed + started, {0}};
        if (pthread_create(&threads[started], NULL, client_run, &clients[started])) {
            fprintf(stderr, "cannot start client %zu\n", started);
            break;
        }
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    bool is_good = print_tallies(clients, started) && started == settings->clients;
    is_good &= collection_drop(collection, daemon);
    free(threads);
    free(clients);
    return is_good;
}

static struct footprint read_footprint(const struct daemon *daemon, struct peer *watcher)
{
    return (struct footprint){
        .is_idle = peer_counter(watcher, "connections") == 1 && peer_counter(watcher, "regions") == 0 &&
                   peer_counter(watcher, "in_flight") == 0,
        .budgeted = peer_counter(watcher, "host_memory"),
        .pinned = peer_counter(watcher, "pinned_memory"),
        .on_gpu = peer_counter(watcher, "gpu_memory"),
        .resident = daemon_memory(daemon, "VmRSS"),
        .descriptors = daemon_descriptor_count(daemon),
    };
}

/* `cold` is from the daemon's start and `warm` from after the first round; either may be NULL. */
static bool has_returned(const struct daemon *daemon, const struct footprint *now,
                         const struct footprint *cold, const struct footprint *warm)
{
    if (!now->is_idle || (cold && now->budgeted - now->pinned > cold->budgeted - cold->pinned)) {
        return false;
    }
    return !warm || (now->descriptors == warm->descriptors && now->pinned <= warm->pinned &&
                     now->on_gpu <= warm->on_gpu &&
                     (now->resident <= warm->resident + RESIDENT_SLACK || daemon_is_sanitized(daemon)));
}

/* Waits for the footprint to return, since the daemon keeps freed memory for a few seconds. */
static bool settle(const struct daemon *daemon, const char *moment, const struct footprint *cold,
                   const struct footprint *warm, struct footprint *now)
{
    struct peer watcher;
    if (!peer_connect(&watcher, daemon->unix_address)) {
        fprintf(stderr, "%s\n", watcher.error);
        return false;
    }
    bool is_back;
    double start = clock_seconds();
    do {
        *now = read_footprint(daemon, &watcher);
        is_back = has_returned(daemon, now, cold, warm);
    } while (!is_back && !*watcher.error && keep_waiting(start));
    peer_close(&watcher);

    printf("%s: %d descriptors; %.1f MiB resident, at most %.1f; %" PRId64
           " bytes of the host budget, %" PRId64 " of them pinned; %" PRId64 " on GPUs\n",
           moment, now->descriptors, (double)now->resident / MIB,
           (double)daemon_memory(daemon, "VmHWM") / MIB, now->budgeted, now->pinned, now->on_gpu);
    if (!is_back) {
        puts(now->is_idle ? "that is more than it began with"
                          : "connections, regions or requests are left over");
    }
    return is_back;
}

static bool soak(const struct daemon *daemon, const struct settings *settings)
{
    struct footprint cold;
    struct footprint warm;
    struct footprint last;
    uint64_t seed = settings->seed * 1000000;
    return settle(daemon, "at start", NULL, NULL, &cold) &&
           run_round(daemon, settings, 1 + settings->seconds / 30, seed) &&
           settle(daemon, "warmed up", &cold, NULL, &warm) &&
           run_round(daemon, settings, settings->seconds, seed + 1000) &&
           settle(daemon, "at end", &cold, &warm, &last);
}

/* Fails if the dropped collections have left any file behind. */
static bool remove_folder(const char *folder)
{
    char lock[64];
    snprintf(lock, sizeof lock, "%s/lock", folder);
    if (unlink(lock) != 0 || rmdir(folder) != 0) {
        perror(folder);
        return false;
    }
    return true;
}

int main(int count, char **arguments)
{
    struct settings settings;
    if (!read_settings(count, arguments, &settings)) {
        fputs(USAGE, stderr);
        return 2;
    }
    char folder[] = "/tmp/gpu-topkd-soak-XXXXXX";
    struct daemon daemon;
    if (!mkdtemp(folder) ||
        !daemon_start(&daemon, FLAGS("--backend", settings.backend, "--data-dir", folder))) {
        return 1;
    }
    bool is_good = soak(&daemon, &settings);
    is_good &= daemon_stop(&daemon) == 0;
    is_good &= remove_folder(folder);
    puts(is_good ? "passed" : "FAILED");
    return !is_good;
}
