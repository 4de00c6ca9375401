/* A GPU that fails, played by the fake device. Rows of 77 elements bring the fault on. */
#include "tests/server/rig.h"

#include <signal.h>
#include <unistd.h>

#define ON_GPU METRICS, "--backend", "gpu", "--max-gpu-memory", "32MiB", "--max-host-memory", "256MiB"

enum { TRIP = 77, WAITING = 20 };

RIG_SUITE(faults);

static struct peer *start_with(const char *fault, const char *const *flags)
{
    char setting[32];
    snprintf(setting, sizeof setting, "%s:%d", fault, TRIP);
    setenv("GPUTOPK_FAKE_FAULT", setting, 1);
    rig_use_variant("fake");
    rig_start(flags);
    struct peer *peer = rig_connect(served.unix_address);
    expect_service(peer);
    return peer;
}

static void expect_each_unavailable_once(struct peer *peer)
{
    uint32_t answered = 0;
    for (int i = 0; i < WAITING; i++) {
        expect_failure(peer, "unavailable", "");
        answered |= 1U << peer->id;
    }
    cr_assert_eq(answered, (1U << WAITING) - 1);
    expect_closed(peer);
}

static void expect_fatal(const char *fault)
{
    struct peer *peer = start_with(fault, FLAGS(ON_GPU, "--gpu-timeout", "2s"));
    send_rows(peer, TRIP, WAITING);
    cr_assert(daemon_await_log(&served, "error stopping after a fault"));
    cr_assert(!rig_http_gives("/readyz", "200") && !rig_http_gives("/healthz", "200"));
    expect_each_unavailable_once(peer);
    cr_assert_eq(daemon_wait(&served), 1);
    cr_assert_neq(access(strchr(served.unix_address, ':') + 1, F_OK), 0);
}

Test(faults, a_lost_gpu_ends_the_daemon)
{
    expect_fatal("lose");
}

Test(faults, so_does_one_that_never_finishes)
{
    expect_fatal("hang");
}

Test(faults, so_does_a_driver_call_that_never_returns)
{
    expect_fatal("stall");
}

Test(faults, a_refused_launch_fails_one_request)
{
    struct peer *peer = start_with("refuse", FLAGS(ON_GPU));
    send_row(peer, TRIP, 1);
    cr_assert(peer_receive(peer) && peer->error[0]);
    expect_service(peer);
    cr_assert(rig_http_gives("/readyz", "200"));
    rig_finish();
}

Test(faults, a_gpu_that_refuses_everything_is_not_reported_healthy)
{
    struct peer *peer = start_with("break", FLAGS(ON_GPU));
    do {
        send_row(peer, TRIP, 1);
        cr_assert(peer_receive(peer) && peer->error[0] && peer->id < 100);
    } while (!peer_failed_with(peer, "unavailable"));
    cr_assert_eq(daemon_wait(&served), 1);
}

Test(faults, work_that_outlasts_the_grace_period_is_answered_in_its_absence)
{
    struct peer *peer = start_with("stall", FLAGS(ON_GPU, "--gpu-timeout", "1h", "--grace-period", "50ms"));
    send_rows(peer, TRIP, WAITING);
    AWAIT(rig_counter("requests") == 1 + WAITING);
    kill(served.pid, SIGTERM);
    expect_each_unavailable_once(peer);
    cr_assert_eq(daemon_wait(&served), 1);
}

Test(faults, gpu_memory_is_attached_used_and_given_up_with_its_client)
{
    struct peer *peer = start_with("refuse", FLAGS(ON_GPU));
    int fd = sealed_memfd(4096);
    cr_assert_eq(pwrite(fd, "\1", 1, 99), 1);
    char handle[64] = "";
    snprintf(handle, sizeof handle, "/proc/%d/fd/%d", getpid(), fd);
    struct params params = {0};
    params_text(&params, "kind", "cuda_ipc");
    params_bytes(&params, "handle", handle, sizeof handle);
    cr_assert(peer_call(peer, "attach", &params), "%s", peer->error);
    params_free(&params);

    for (int i = 0; i < WAITING; i++) {
        send_text(peer, -1, "topk",
                  "dtype: u8, k: 1, data: {region: 1, offset: 0, size: 100}, "
                  "out: {indices: {region: 1, offset: %d, size: 8}}",
                  1024 + 8 * i);
    }
    expect_success(peer);
    int64_t index = 0;
    cr_assert(pread(fd, &index, sizeof index, 1024 + 8 * (peer->id - 3)) > 0 && index == 99);
    rig_disconnect(peer);
    AWAIT(rig_counter("regions") == 0);
    expect_service(rig_connect(served.unix_address));
    rig_finish();
}
