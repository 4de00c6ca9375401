/* Fails the first allocation of a daemon's life, then the second, and so on until a life has no more. Each
 * time, it must either refuse to start or answer every request, fail at most one, and leak nothing. */
#include "tests/server/rig.h"

#include <signal.h>
#include <unistd.h>

enum { LARGE = 300000, PLAIN = 20000 };

RIG_SUITE(allocations);

static unsigned failures;

/* Receives the reply to the last request, and returns whether it is a success. */
static bool succeeds(struct peer *peer)
{
    cr_assert(peer_receive(peer), "no reply: %s", peer->error);
    cr_assert(!peer->error[0] || peer_failed_with(peer, "overloaded") || peer_failed_with(peer, "internal"),
              "%s", peer->error);
    failures += peer->error[0] != '\0';
    return !peer->error[0];
}

static void select_with(struct peer *peer, struct params *params, const char *backend, size_t winner)
{
    params_text(params, "backend", backend);
    cr_assert(peer_send(peer, "topk", params));
    params_free(params);
    if (succeeds(peer)) {
        expect_winner(peer, winner);
    }
}

static void select_every_way(struct peer *peer, const char *backend)
{
    static int64_t numbers[PLAIN] = {[PLAIN - 1] = 1};
    struct params params = {0};
    row_params(&params, 100, 3);
    select_with(peer, &params, backend, 99);
    row_params(&params, LARGE, 15000);
    select_with(peer, &params, backend, LARGE - 1);
    params_list(&params, "data", numbers, PLAIN);
    params_int(&params, "k", 5000);
    select_with(peer, &params, backend, PLAIN - 1);

    int fd = sealed_memfd(LARGE);
    send_text(peer, fd, "attach", "kind: memfd");
    close(fd);
    if (succeeds(peer)) {
        uint64_t region = object_find(peer->result, "region").via.u64;
        params_reference(&params, "data", region, 0, LARGE);
        params_parse(&params, "dtype: u8, k: 1");
        select_with(peer, &params, backend, 0);
        send_text(peer, -1, "sample",
                  "data: {region: %d, size: %d}, dtype: f16, k: 9, uniform: 0, backend: %s", (int)region,
                  LARGE, backend);
        if (succeeds(peer)) {
            expect_winner(peer, 0);
        }
        send_text(peer, -1, "detach", "region: %d", (int)region);
        succeeds(peer);
    }
}

static void use_daemon(const char *backend)
{
    struct peer *peer = rig_connect(served.unix_address);
    if (!peer_call(peer, "ping", NULL)) {
        cr_assert(peer_failed_with(peer, "overloaded") ||
                      (peer_receive(peer) && peer_failed_with(peer, "overloaded")),
                  "%s", peer->error);
        return;
    }
    select_every_way(peer, backend);
    cr_assert(peer_send(peer, "info", NULL));
    succeeds(peer);
    failures += !rig_http_gives("/metrics", "200");
    files_write("tokens", "a-long-enough-token\nanother-long-token\n");
    kill(served.pid, SIGHUP);
    AWAIT(log_has(&served, "keeping the old") || log_has(&served, "read 2 tokens"));
    int stray = sealed_memfd(1);
    send_text(peer, stray, "no_such_method", "a: 1");
    close(stray);
    expect_failure(peer, "unknown_method", "");
    cr_assert(peer_write(peer, "\xc1", 1, -1));
    expect_failure(peer, "protocol_error", "");
}

static void sweep(const char *backend)
{
    rig_use_variant("frail");
    for (unsigned nth = 1;; nth++) {
        files_write("tokens", "a-long-enough-token\n");
        rig_launch(
            &served,
            "GPUTOPK_FAIL_ALLOCATION=%u exec $DAEMON --backend %s --listen unix:socket --metrics unix:http "
            "--token-file tokens --threads 2 --max-gpu-memory 16MiB --max-host-memory 64MiB",
            nth, backend);
        snprintf(served.unix_address, sizeof served.unix_address, "unix:socket");
        snprintf(served.metrics_address, sizeof served.metrics_address, "unix:http");
        failures = 0;
        bool started = daemon_await_log(&served, " ready");
        if (started) {
            use_daemon(backend);
            rig_disconnect_all();
            kill(served.pid, SIGTERM);
        }
        int status = daemon_wait(&served);
        char *log = daemon_log(&served);
        bool injected = strstr(log, "frail: failing") != NULL;
        cr_assert(status == !started && failures <= injected && strstr(log, "frail: 0 allocations left") &&
                      (started || strstr(log, "error cannot")) && access("socket", F_OK) != 0,
                  "allocation %u: status %d, %u failures\n%s", nth, status, failures, log);
        free(log);
        if (!injected) {
            cr_assert_gt(nth, 30);
            return;
        }
    }
}

Test(allocations, on_the_cpu)
{
    sweep("cpu");
}

Test(allocations, on_a_gpu)
{
    sweep("gpu");
}
