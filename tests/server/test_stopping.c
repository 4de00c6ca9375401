/* SIGTERM. A reply too large for the socket is accepted work that lasts for as long as a test likes. */
#include "tests/server/rig.h"

#include <signal.h>
#include <unistd.h>

enum { SIZE = 200000 };

RIG_SUITE(stopping);

static struct peer *leave_reply_unread(void)
{
    struct peer *peer = rig_connect(served.unix_address);
    send_row(peer, SIZE, SIZE);
    AWAIT(rig_counter("completed_cpu") == 1);
    return peer;
}

Test(stopping, readiness_fails_first_and_service_goes_on_for_the_delay)
{
    rig_start(FLAGS(METRICS, "--drain-delay", "1h"));
    cr_assert(rig_http_gives("/readyz", "200"));
    kill(served.pid, SIGTERM);
    AWAIT(rig_http_gives("/readyz", "503"));
    cr_assert(rig_http_gives("/healthz", "200"));
    expect_service(rig_connect(served.unix_address));
    kill(served.pid, SIGKILL);
    cr_assert_eq(daemon_wait(&served), 128 + SIGKILL);
}

Test(stopping, accepted_work_is_answered_and_new_work_is_refused)
{
    rig_start(FLAGS("--drain-delay", "20ms", "--grace-period", "2m", "--io-timeout", "2m"));
    struct peer *idle = rig_connect(served.tcp_address);
    expect_service(idle);
    struct peer *reader = rig_connect(served.unix_address);
    send_row(reader, SIZE, SIZE);
    AWAIT(rig_counter("requests") == 2);
    kill(served.pid, SIGTERM);
    cr_assert(daemon_await_log(&served, "draining"));
    kill(served.pid, SIGTERM);

    cr_assert_neq(access(strchr(served.unix_address, ':') + 1, F_OK), 0);
    send_row(idle, SIZE, 1);
    expect_failure(idle, "unavailable", "shutting down");
    cr_assert(!peer_call(idle, "ping", NULL) && peer_failed_with(idle, "unavailable"));
    cr_assert_eq(rig_counter("ready"), 0);

    expect_row(reader, SIZE);
    expect_closed(reader);
    expect_closed(idle);
    cr_assert_eq(daemon_wait(&served), 0);
    rig_finish();
}

Test(stopping, a_client_that_never_reads_holds_it_up_only_for_the_grace_period)
{
    rig_start(FLAGS("--grace-period", "100ms", "--io-timeout", "1h"));
    leave_reply_unread();
    kill(served.pid, SIGINT);
    cr_assert_eq(daemon_wait(&served), 0);
    cr_assert(log_has(&served, "giving up on 1 "));
    rig_finish();
}

Test(stopping, a_half_sent_request_is_refused_and_holds_nothing_up)
{
    rig_start(FLAGS("--grace-period", "1h", "--io-timeout", "1h"));
    struct peer *peer = rig_connect(served.unix_address);
    msgpack_sbuffer message = row_message(7, SIZE, 1);
    cr_assert(peer_write(peer, message.data, SIZE / 2, -1));
    msgpack_sbuffer_destroy(&message);
    AWAIT(rig_counter("bytes_received") > SIZE / 2);
    kill(served.pid, SIGTERM);
    expect_failure(peer, "unavailable", "shutting down");
    cr_assert_eq(peer->id, 7);
    cr_assert_eq(daemon_wait(&served), 0);
    rig_finish();
}
