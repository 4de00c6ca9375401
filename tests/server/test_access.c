/* Tokens, and what a peer without one can do. */
#include "tests/server/rig.h"

#include <signal.h>
#include <unistd.h>

#define OLD "old-token-0123456789"
#define NEW "new-token-0123456789"
#define LOCKED "--token-file", "tokens"

RIG_SUITE(access);

static void start_locked(const char *const *flags)
{
    files_write("tokens", OLD "\n");
    rig_start(flags);
}

static bool admits(const char *token)
{
    struct peer *peer = rig_connect(served.tcp_address);
    send_text(peer, -1, "auth", "token: '%s'", token);
    cr_assert(peer_receive(peer) && (!peer->error[0] || peer_failed_with(peer, "unauthenticated")));
    return !peer->error[0];
}

Test(access, a_stranger_may_only_ping)
{
    start_locked(FLAGS(LOCKED, "--auth-timeout", "1m"));
    struct peer *peer = rig_connect(served.tcp_address);
    const char *const methods[] = {"topk", "info", "stats", "attach", "detach", "no_such_method"};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        send_text(peer, -1, methods[i], "wrong: 1");
        expect_failure(peer, "unauthenticated", "auth");
    }
    cr_assert(peer_call(peer, "ping", NULL));

    send_text(peer, -1, "auth", "token: '" OLD "'");
    send_row(peer, MIB, 1);
    expect_success(peer);
    expect_row(peer, MIB);

    struct peer *local = rig_connect(served.unix_address);
    expect_service(local);
    cr_assert(peer_ask(local, "auth", "token: 'any at all'"));
    rig_finish();
}

Test(access, a_stranger_gets_little_memory)
{
    start_locked(FLAGS(LOCKED, "--auth-timeout", "1m"));
    int64_t before = rig_counter("host_memory");
    struct peer *large = rig_connect(served.tcp_address);
    send_row(large, MIB, 1);
    expect_failure(large, "too_large", "before auth");
    cr_assert_lt(rig_counter("host_memory") - before, 64 << 10);
    rig_finish();
}

Test(access, a_stranger_gets_little_time_however_busy)
{
    start_locked(FLAGS(LOCKED, "--auth-timeout", "200ms"));
    struct peer *local = rig_connect(served.unix_address);
    struct peer *silent = rig_connect(served.tcp_address);
    struct peer *busy = rig_connect(served.tcp_address);
    AWAIT(!peer_call(busy, "ping", NULL));
    expect_failure(silent, "unauthenticated", "200 ms");
    expect_closed(silent);
    expect_service(local);
    rig_finish();
}

Test(access, strangers_cannot_keep_others_out)
{
    start_locked(FLAGS(LOCKED, "--auth-timeout", "1m", "--max-connections", "2"));
    struct peer *strangers[] = {rig_connect(served.tcp_address), rig_connect(served.tcp_address)};
    cr_assert(admits(OLD));
    expect_failure(strangers[0], "overloaded", "--max-connections");
    cr_assert(peer_call(strangers[1], "ping", NULL));
    rig_finish();
}

Test(access, tokens_rotate_on_sighup_and_are_never_logged)
{
    start_locked(FLAGS(LOCKED, "--log-level", "debug"));
    struct peer *connected = rig_connect(served.tcp_address);
    cr_assert(peer_ask(connected, "auth", "token: '" OLD "'"));
    cr_assert_not(admits(NEW));

    files_write("tokens", NEW "\nanother-token-0123456789\n");
    kill(served.pid, SIGHUP);
    cr_assert(daemon_await_log(&served, "read 2 tokens"));
    cr_assert(admits(NEW) && !admits(OLD));
    expect_service(connected);

    files_write("tokens", "");
    kill(served.pid, SIGHUP);
    cr_assert(daemon_await_log(&served, "keeping the old tokens"));
    cr_assert(admits(NEW) && !admits(""));
    cr_assert(log_has(&served, "gave a wrong token") && !log_has(&served, "0123456789"));
    rig_finish();
}

Test(access, readers_tokens_alone_lock_tcp_and_rotate_too)
{
    files_write("readers", OLD "\n");
    rig_start(FLAGS("--read-token-file", "readers"));
    struct peer *stranger = rig_connect(served.tcp_address);
    send_text(stranger, -1, "info", "wrong: 1");
    expect_failure(stranger, "unauthenticated", "auth");
    cr_assert(admits(OLD) && !admits(NEW));

    files_write("readers", NEW "\nanother-token-0123456789\n");
    kill(served.pid, SIGHUP);
    cr_assert(daemon_await_log(&served, "read 2 tokens"));
    cr_assert(admits(NEW) && !admits(OLD));
    rig_finish();
}

Test(access, sighup_without_a_token_file_is_harmless)
{
    rig_start(NULL);
    kill(served.pid, SIGHUP);
    cr_assert(daemon_await_log(&served, "no --token-file"));
    expect_service(rig_connect(served.tcp_address));
    rig_finish();
}

/* The second result lies in the block that held the first request's data, and is all padding. */
Test(access, a_reused_buffer_shows_nothing_of_its_last_user)
{
    enum { COUNT = 16000 };
    static uint8_t secret[9 * COUNT];
    memset(secret, 0x5a, sizeof secret);
    rig_start(NULL);
    struct params params = {0};
    params_bytes(&params, "data", secret, sizeof secret);
    params_parse(&params, "dtype: u8, k: 1");
    cr_assert(peer_call(rig_connect(served.unix_address), "topk", &params));
    params_free(&params);

    struct peer *other = rig_connect(served.unix_address);
    row_params(&params, COUNT, COUNT);
    params_int(&params, "threshold", 9);
    cr_assert(peer_call(other, "topk", &params));
    params_free(&params);
    const char *const arrays[] = {"indices", "values", "counts"};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        msgpack_object_bin bytes = object_find(other->result, arrays[i]).via.bin;
        cr_assert(bytes.size > 0 && !memchr(bytes.ptr, 0x5a, bytes.size));
    }
    rig_finish();
}
