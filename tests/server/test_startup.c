/* The command line, listening sockets, and systemd. */
#include "server/net/bind.h"
#include "tests/server/rig.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/un.h>
#include <unistd.h>

#define CPU_DAEMON "exec $DAEMON --backend cpu "

RIG_SUITE(startup);

static void expect_exit(const char *flags, int status, const char *saying)
{
    struct daemon daemon;
    rig_launch(&daemon, "XDG_RUNTIME_DIR=$PWD " CPU_DAEMON "%s", flags);
    cr_assert_eq(daemon_wait(&daemon), status, "%s", flags);
    cr_assert(log_has(&daemon, saying), "%s did not say: %s", flags, saying);
}

static void serve(const char *command)
{
    rig_launch(&served, "%s", command);
    cr_assert(daemon_await_log(&served, " ready"));
}

/* A listening socket on loopback that a child inherits. */
static int listen_on_loopback(unsigned *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 8) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

static int bind_here(const char *path, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, type, 0);
    cr_assert_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

Test(startup, help_version_and_mistakes)
{
    expect_exit("--help", 0, "Usage: gpu-topkd");
    expect_exit("--version --threads 0", 2, "--threads: must be");
    expect_exit("--version --help", 0, "Usage:");
    expect_exit("--version", 0, "gpu-topkd " GPUTOPK_VERSION "\n");
    expect_exit("--max-host-memory lots", 2, "--max-host-memory");
    expect_exit("--listen unix:$(printf %0108d 0)", 2, "107");
    expect_exit("--listen unix:absent/socket", 1, "No such file");
    expect_exit("--token-file absent", 1, "token file absent");
    expect_exit("--socket-group no-such-group", 1, "no-such-group");
    cr_assert_neq(access("gpu-topkd.sock", F_OK), 0);
}

Test(startup, the_default_socket_is_for_owner_and_group_and_goes_with_the_daemon)
{
    serve("umask 0; XDG_RUNTIME_DIR=$PWD " CPU_DAEMON);
    struct stat status;
    cr_assert(stat("gpu-topkd.sock", &status) == 0 && (status.st_mode & 0777) == 0660);
    expect_service(rig_connect("unix:gpu-topkd.sock"));
    rig_finish();
    cr_assert_neq(access("gpu-topkd.sock", F_OK), 0);
}

Test(startup, flags_set_mode_and_group)
{
    gid_t group = geteuid() == 0 ? 4321 : getegid();
    rig_launch(&served, "umask 77; " CPU_DAEMON "--listen unix:socket --socket-mode 0666 --socket-group %u",
               group);
    cr_assert(daemon_await_log(&served, " ready"));
    struct stat status;
    cr_assert(stat("socket", &status) == 0 && (status.st_mode & 0777) == 0666 && status.st_gid == group);
    rig_finish();
}

Test(startup, only_a_stale_socket_is_replaced)
{
    files_write("file", "precious");
    expect_exit("--listen unix:file", 1, "not a socket");
    cr_assert_str_eq(files_read("file"), "precious");

    close(bind_here("socket", SOCK_STREAM));
    serve(CPU_DAEMON "--listen unix:socket");
    expect_exit("--listen unix:other --listen unix:socket", 1, "already listening");
    cr_assert_neq(access("other", F_OK), 0);
    expect_service(rig_connect("unix:socket"));

    unlink("socket");
    files_write("socket", "a successor's");
    rig_finish();
    cr_assert_eq(access("socket", F_OK), 0);
}

/* The port is ours, so a daemon that gets past the rule fails to bind, and never listens beyond loopback. */
Test(startup, tcp_beyond_loopback_needs_a_token_or_trust)
{
    static const char *const cases[][2] = {{"", "--token-file, or --trust-network"},
                                           {"--trust-network", "in use"},
                                           {"--token-file tokens", "in use"}};
    unsigned port = 0;
    listen_on_loopback(&port);
    files_write("tokens", "a-long-enough-token\n");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char flags[80];
        snprintf(flags, sizeof flags, "--listen tcp:0.0.0.0:%u %s", port, cases[i][0]);
        expect_exit(flags, 1, cases[i][1]);
    }
}

Test(startup, what_counts_as_loopback)
{
    static const struct {
        const char *host;
        bool loopback;
    } cases[] = {
        {"::1", true}, {"::ffff:127.8.8.8", true}, {"::", false}, {"::ffff:0.0.0.0", false}, {"::2", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sockaddr_in6 address = {.sin6_family = AF_INET6};
        struct failure failure;
        inet_pton(AF_INET6, cases[i].host, &address.sin6_addr);
        cr_assert_eq(bind_require_loopback((struct sockaddr *)&address, &failure) == GPUTOPK_OK,
                     cases[i].loopback);
    }
}

Test(startup, without_a_gpu_auto_says_so_and_gpu_fails)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    expect_exit("--backend gpu", 1, "--backend gpu");
    cr_assert_neq(access("gpu-topkd.sock", F_OK), 0);
    rig_start(FLAGS("--backend", "auto"));
    cr_assert(log_has(&served, "no GPU, so serving from the CPU: "));
    expect_service(rig_connect(served.unix_address));
    rig_finish();
}

Test(startup, sockets_from_systemd_are_served_and_left_in_place)
{
    unsigned port = 0;
    int rpc = fcntl(bind_here("socket", SOCK_STREAM), F_DUPFD, 20);
    int metrics = fcntl(listen_on_loopback(&port), F_DUPFD, 20);
    cr_assert_eq(listen(rpc, 8), 0);
    struct peer *early = rig_connect("unix:socket");
    send_row(early, 9, 1);
    rig_launch(
        &served,
        "XDG_RUNTIME_DIR=$PWD LISTEN_PID=$$ LISTEN_FDS=2 LISTEN_FDNAMES=gpu-topkd.socket:metrics " CPU_DAEMON
        "3<&%d 4<&%d",
        rpc, metrics);
    expect_row(early, 9);
    snprintf(served.metrics_address, sizeof served.metrics_address, "tcp:127.0.0.1:%u", port);
    cr_assert(rig_http_gives("/readyz", "200"));
    cr_assert_neq(access("gpu-topkd.sock", F_OK), 0);
    rig_finish();
    cr_assert_eq(access("socket", F_OK), 0);

    rig_launch(&served, "LISTEN_PID=$$ LISTEN_FDS=1 " CPU_DAEMON "3</dev/null");
    cr_assert(daemon_wait(&served) == 1 && log_has(&served, "ListenStream"));
}

static void await_notice(int manager, const char *wanted)
{
    for (char state[64] = ""; strcmp(state, wanted) != 0;) {
        ssize_t size = recv(manager, state, sizeof state - 1, 0);
        cr_assert_gt(size, 0, "never heard %s", wanted);
        state[size > 0 ? size : 0] = '\0';
    }
}

Test(startup, systemd_hears_of_readiness_life_and_the_end)
{
    int manager = bind_here("notify", SOCK_DGRAM);
    setsockopt(manager, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    rig_launch(&served, "NOTIFY_SOCKET=$PWD/notify WATCHDOG_USEC=400000 " CPU_DAEMON "--listen unix:socket");
    await_notice(manager, "READY=1");
    expect_service(rig_connect("unix:socket"));
    await_notice(manager, "WATCHDOG=1");
    kill(served.pid, SIGTERM);
    await_notice(manager, "STOPPING=1");
    cr_assert_eq(daemon_wait(&served), 0);
}

static void expect_list(struct peer *peer, const char *key, const char *expected)
{
    expect_success(peer);
    char *text = object_format(object_find(peer->result, key));
    cr_assert_str_eq(text, expected);
    free(text);
}

/* See careless_library.c. Rounding up would part ids 1 and 2, and flushing would tie ids 3 and 4. */
Test(startup, a_library_cannot_change_the_arithmetic)
{
    rig_use_variant("fake");
    rig_start(NULL);
    struct peer *peer = rig_connect(served.unix_address);
    send_text(peer, -1, "create", "collection: docs, dimension: 1, metric: dot");
    expect_success(peer);
    send_text(peer, -1, "upsert",
              "collection: docs, ids: [1, 2, 3, 4], vectors: [[1], [1.00000001], [0], [1e-40]]");
    expect_success(peer);
    send_text(peer, -1, "search", "collection: docs, queries: [1], k: 4");
    expect_list(peer, "ids", "[1, 2, 4, 3]");
    send_text(peer, -1, "sample", "data: [[0, 0]], temperature: 1e-40, uniform: 0.75");
    expect_list(peer, "indices", "[1]");
    rig_finish();
}
