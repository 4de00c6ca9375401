#include "tests/server/rig.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PEERS = 512 };

struct daemon served;

static char source_root[PATH_MAX];
static char program[PATH_MAX];
static struct peer peers[MAX_PEERS];
static size_t peer_count;
static struct peer *watcher;

void rig_enter(void)
{
    const char *chosen = getenv("GPUTOPK_DAEMON");
    cr_assert(realpath(chosen && *chosen ? chosen : "/proc/self/exe", program));
    if (!chosen || !*chosen) {
        char *name = strrchr(program, '/') + 1;
        snprintf(name, sizeof program - (size_t)(name - program), "gpu-topkd");
    }
    setenv("GPUTOPK_DAEMON", program, 1);
    cr_assert(getcwd(source_root, sizeof source_root));
    files_enter();
}

const char *rig_source_path(const char *name)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", source_root, name);
    return path;
}

void rig_use_variant(const char *suffix)
{
    char variant[2 * PATH_MAX];
    snprintf(variant, sizeof variant, "%s-%s", program, suffix);
    setenv("GPUTOPK_DAEMON", variant, 1);
}

void rig_disconnect_all(void)
{
    while (peer_count > 0) {
        rig_disconnect(&peers[--peer_count]);
    }
    watcher = NULL;
}

void rig_leave(void)
{
    rig_disconnect_all();
    if (served.pid) {
        kill(served.pid, SIGKILL);
        daemon_stop(&served);
    }
    files_remove(served.folder);
    files_leave();
}

void rig_start(const char *const *flags)
{
    cr_assert(daemon_start(&served, flags));
}

void rig_launch(struct daemon *daemon, const char *format, ...)
{
    *daemon = (struct daemon){.folder = "run-XXXXXX"};
    cr_assert(mkdtemp(daemon->folder));
    char command[1024];
    int used =
        snprintf(command, sizeof command, "exec >%s/log 2>&1; DAEMON=$GPUTOPK_DAEMON; ", daemon->folder);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + used, sizeof command - (size_t)used, format, arguments);
    va_end(arguments);
    daemon->pid = fork();
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("bash", "bash", "-c", command, NULL);
        _exit(127);
    }
    cr_assert_gt(daemon->pid, 0);
}

void rig_finish(void)
{
    rig_disconnect_all();
    cr_assert_eq(daemon_stop(&served), 0);
}

bool log_has(const struct daemon *daemon, const char *text)
{
    char *log = daemon_log(daemon);
    bool found = strstr(log, text) != NULL;
    free(log);
    return found;
}

struct peer *rig_connect(const char *address)
{
    cr_assert_lt(peer_count, MAX_PEERS);
    struct peer *peer = &peers[peer_count];
    cr_assert(peer_connect(peer, address), "%s", peer->error);
    peer_count++;
    return peer;
}

void rig_disconnect(struct peer *peer)
{
    if (peer->socket >= 0) {
        peer_close(peer);
        peer->socket = -1;
    }
}

int64_t rig_counter(const char *name)
{
    watcher = watcher ? watcher : rig_connect(served.unix_address);
    int64_t value = peer_counter(watcher, name);
    cr_assert_geq(value, 0, "%s: %s", name, watcher->error);
    return value;
}

const char *rig_http(const char *request)
{
    static char response[1 << 17];
    struct peer peer;
    size_t size = 0;
    if (peer_connect(&peer, served.metrics_address)) {
        peer_write(&peer, request, strlen(request), -1);
        for (ssize_t got; (got = recv(peer.socket, response + size, sizeof response - 1 - size, 0)) > 0;) {
            size += (size_t)got;
        }
        peer_close(&peer);
    }
    response[size] = '\0';
    return response;
}

bool rig_http_gives(const char *path, const char *status)
{
    char request[64];
    snprintf(request, sizeof request, "GET %s HTTP/1.1\r\n\r\n", path);
    const char *space = strchr(rig_http(request), ' ');
    return space && strncmp(space + 1, status, strlen(status)) == 0;
}

void row_params(struct params *params, size_t size, int64_t k)
{
    uint8_t *row = calloc(size, 1);
    if (!row) {
        abort();
    }
    row[size - 1] = 1;
    params_bytes(params, "data", row, size);
    params_text(params, "dtype", "uint8");
    params_int(params, "k", k);
    free(row);
}

msgpack_sbuffer row_message(uint32_t id, size_t size, int64_t k)
{
    struct params params = {0};
    msgpack_sbuffer message = {0};
    row_params(&params, size, k);
    params_pack(&params, id, "topk", &message);
    params_free(&params);
    return message;
}

void send_row(struct peer *peer, size_t size, int64_t k)
{
    msgpack_sbuffer message = row_message(++peer->last_id, size, k);
    cr_assert(peer_write(peer, message.data, message.size, -1));
    msgpack_sbuffer_destroy(&message);
}

void send_rows(struct peer *peer, size_t size, uint32_t count)
{
    msgpack_sbuffer all = {0};
    struct params params = {0};
    row_params(&params, size, 1);
    for (uint32_t id = 0; id < count; id++) {
        params_pack(&params, id, "topk", &all);
    }
    cr_assert(peer_write(peer, all.data, all.size, -1));
    params_free(&params);
    msgpack_sbuffer_destroy(&all);
}

void expect_winner(const struct peer *peer, size_t index)
{
    msgpack_object indices = object_find(peer->result, "indices");
    int64_t best = -1;
    if (indices.type == MSGPACK_OBJECT_ARRAY) {
        best = indices.via.array.ptr[0].via.i64;
    } else if (indices.type == MSGPACK_OBJECT_BIN) {
        memcpy(&best, indices.via.bin.ptr, sizeof best);
    }
    cr_assert_eq(best, (int64_t)index, "%s", peer->error);
}

void expect_success(struct peer *peer)
{
    cr_assert(peer_receive(peer) && !peer->error[0], "%s", peer->error);
}

void expect_row(struct peer *peer, size_t size)
{
    expect_success(peer);
    expect_winner(peer, size - 1);
}

void expect_failure(struct peer *peer, const char *code, const char *mentioning)
{
    cr_assert(peer_receive(peer) && peer_failed_with(peer, code) && strstr(peer->error, mentioning),
              "wanted %s about \"%s\", got \"%s\"", code, mentioning, peer->error);
}

void expect_closed(struct peer *peer)
{
    cr_assert_not(peer_receive(peer), "got a reply: %s", peer->error);
    cr_assert(strstr(peer->error, "closed") || strstr(peer->error, "reset"), "%s", peer->error);
}

void expect_service(struct peer *peer)
{
    send_row(peer, 100, 1);
    expect_row(peer, 100);
}

int sealed_memfd(size_t size)
{
    int fd = memfd_create("rig", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    cr_assert(ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    return fd;
}

void send_text(struct peer *peer, int descriptor, const char *method, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct params params = {0};
    msgpack_sbuffer message = {0};
    params_parse(&params, text);
    params_pack(&params, ++peer->last_id, method, &message);
    cr_assert(peer_write(peer, message.data, message.size, descriptor));
    msgpack_sbuffer_destroy(&message);
    params_free(&params);
}
