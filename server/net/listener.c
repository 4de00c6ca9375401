#include "server/net/listener.h"

#include "server/closing.h"
#include "server/log.h"
#include "server/net/bind.h"
#include "server/server.h"
#include "server/system/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ACCEPTS_AT_ONCE = 32, REST_MS = 100 };

struct listener {
    struct server *server;
    struct list link;
    enum listener_role role;
    int fd;
    bool is_local;
    struct socket_file file;
    uv_poll_t poll;
    uv_timer_t rest;
    struct closing closing;
};

static void on_connection(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *rest)
{
    uv_poll_start(&CONTAINER_OF(rest, struct listener, rest)->poll, UV_READABLE, on_connection);
}

/* Out of descriptors, the socket stays readable, and polling it would spin. Clients wait in its queue. */
static void rest(struct listener *listener, const char *reason)
{
    log_limited(LOG_LEVEL_WARNING, "cannot accept connections for now: %s", reason);
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    if (status < 0) {
        rest(listener, uv_strerror(status));
        return;
    }
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
                rest(listener, strerror(errno));
            }
            return;
        }
        if (listener->role == LISTENER_RPC) {
            roster_admit(listener->server, fd, listener->is_local);
        } else {
            http_admit(listener->server, fd);
        }
    }
}

/* Takes over the socket and its file, even on failure. */
static gputopk_status listener_add(struct server *server, enum listener_role role, int fd,
                                   struct socket_file *file, struct failure *failure)
{
    struct listener *listener = malloc(sizeof *listener);
    int error = listener ? uv_poll_init(&server->loop, &listener->poll, fd) : UV_ENOMEM;
    if (error != 0) {
        socket_file_remove(file);
        close(fd);
        free(listener);
        return failure_set(failure, GPUTOPK_UNAVAILABLE, "%s", uv_strerror(error));
    }
    struct sockaddr_storage raw = {0};
    socklen_t size = sizeof raw;
    getsockname(fd, (struct sockaddr *)&raw, &size);
    struct address address = socket_address(&raw, size);

    listener->server = server;
    listener->role = role;
    listener->fd = fd;
    listener->is_local = address.kind == ADDRESS_UNIX;
    listener->file = *file;
    uv_timer_init(&server->loop, &listener->rest);
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
    list_append(&server->listeners, &listener->link);
    log_info("%s on %s", role == LISTENER_RPC ? "listening" : "metrics", address_format(&address).text);
    return GPUTOPK_OK;
}

static bool must_be_loopback(const struct options *options, enum listener_role role)
{
    return role == LISTENER_RPC && !options->token_file && !options->trust_network;
}

static gputopk_status open_unix(struct server *server, enum listener_role role, const char *path,
                                struct failure *failure)
{
    struct socket_file file;
    int fd =
        bind_unix(path, (mode_t)server->options.socket_mode, server->options.socket_group, &file, failure);
    return fd < 0 ? failure->status : listener_add(server, role, fd, &file, failure);
}

static gputopk_status open_tcp(struct server *server, enum listener_role role, const struct address *address,
                               struct failure *failure)
{
    int fds[BIND_MAX_SOCKETS];
    size_t count = bind_tcp(address, must_be_loopback(&server->options, role), fds, failure);
    gputopk_status status = count > 0 ? GPUTOPK_OK : failure->status;
    for (size_t i = 0; i < count; i++) {
        if (listener_add(server, role, fds[i], &(struct socket_file){0}, failure) != GPUTOPK_OK) {
            status = failure->status;
        }
    }
    return status;
}

static bool open_addresses(struct server *server, enum listener_role role, const struct address *addresses,
                           size_t count)
{
    for (const struct address *address = addresses; address < addresses + count; address++) {
        struct failure failure;
        gputopk_status status = address->kind == ADDRESS_UNIX
                                    ? open_unix(server, role, address->path, &failure)
                                    : open_tcp(server, role, address, &failure);
        if (status != GPUTOPK_OK) {
            log_error("cannot listen on %s: %s", address_format(address).text, failure.text);
            return false;
        }
    }
    return true;
}

static bool open_default(struct server *server)
{
    struct address address;
    struct failure failure;
    if (address_default(getenv("XDG_RUNTIME_DIR"), &address, &failure) != GPUTOPK_OK) {
        log_error("cannot listen in $XDG_RUNTIME_DIR: %s", failure.text);
        return false;
    }
    char path[] = ADDRESS_SYSTEM_PATH;
    if (strcmp(address.path, path) == 0 && mkdir(dirname(path), 0755) != 0 && errno != EEXIST) {
        log_error("cannot create %s: %s; set XDG_RUNTIME_DIR, or choose a socket with --listen unix:PATH",
                  path, strerror(errno));
        return false;
    }
    return open_addresses(server, LISTENER_RPC, &address, 1);
}

static int socket_option(int fd, int name)
{
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

static gputopk_status adopt(struct server *server, enum listener_role role, int fd, struct failure *failure)
{
    struct sockaddr_storage raw = {0};
    socklen_t size = sizeof raw;
    if (socket_option(fd, SO_TYPE) != SOCK_STREAM || !socket_option(fd, SO_ACCEPTCONN) ||
        getsockname(fd, (struct sockaddr *)&raw, &size) != 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "it must come from ListenStream, with Accept=no");
    }
    if (must_be_loopback(&server->options, role) &&
        bind_require_loopback((struct sockaddr *)&raw, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return listener_add(server, role, fd, &(struct socket_file){0}, failure);
}

bool listeners_open(struct server *server)
{
    const struct options *options = &server->options;
    bool has_rpc = options->listen.count > 0;
    for (int i = 0; i < systemd_socket_count(); i++) {
        enum listener_role role = systemd_socket_is_named(i, "metrics") ? LISTENER_HTTP : LISTENER_RPC;
        struct failure failure;
        if (adopt(server, role, SYSTEMD_FIRST_SOCKET + i, &failure) != GPUTOPK_OK) {
            log_error("cannot use socket %d from the service manager: %s", i + 1, failure.text);
            return false;
        }
        has_rpc |= role == LISTENER_RPC;
    }
    return (has_rpc || open_default(server)) &&
           open_addresses(server, LISTENER_RPC, options->listen.items, options->listen.count) &&
           open_addresses(server, LISTENER_HTTP, options->metrics.items, options->metrics.count);
}

static void on_closed(struct closing *closing)
{
    free(CONTAINER_OF(closing, struct listener, closing));
}

void listeners_close(struct server *server, enum listener_role role)
{
    LIST_EACH (link, &server->listeners) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        if (listener->role == role) {
            list_remove(link);
            socket_file_remove(&listener->file);
            closing_start(&listener->closing, (uv_handle_t *)&listener->poll, &listener->rest, on_closed);
            close(listener->fd);
        }
    }
}
