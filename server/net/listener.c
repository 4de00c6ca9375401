#include "server/net/listener.h"

#include "server/base/closing.h"
#include "server/base/container.h"
#include "server/base/log.h"
#include "server/net/bind.h"
#include "server/net/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { ACCEPTS_AT_ONCE = 32, BACK_OFF_MS = 100 };

struct listener {
    struct listeners *listeners;
    LIST_ENTRY(listener) link;
    enum listener_role role;
    int fd;
    bool is_local;
    struct socket_file file;
    uv_poll_t poll;
    uv_timer_t timer;
    struct closing closing;
};

static void on_connection(uv_poll_t *poll, int status, int events);

static void on_backed_off(uv_timer_t *timer)
{
    uv_poll_start(&CONTAINER_OF(timer, struct listener, timer)->poll, UV_READABLE, on_connection);
}

/* Out of descriptors, the socket stays readable, and polling it would spin. Clients wait in its queue. */
static void back_off(struct listener *listener, const char *reason)
{
    log_limited(LOG_LEVEL_WARNING, "cannot accept connections for now: %s", reason);
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->timer, on_backed_off, BACK_OFF_MS, 0);
}

static void restock_spares(struct listeners *listeners)
{
    while (listeners->keeps_spares && listeners->spare_count < LISTENERS_SPARE_DESCRIPTORS) {
        int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        if (fd < 0) {
            return;
        }
        listeners->spares[listeners->spare_count++] = fd;
    }
}

/* A descriptor that a probe has given back goes to the spares before any client can have it. */
static int accept_one(struct listener *listener)
{
    struct listeners *listeners = listener->listeners;
    restock_spares(listeners);
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE) && listener->role == LISTENER_HTTP &&
        listeners->spare_count > 0) {
        close(listeners->spares[--listeners->spare_count]);
        fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    return fd;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    if (status < 0) {
        back_off(listener, uv_strerror(status));
        return;
    }
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = accept_one(listener);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
                back_off(listener, strerror(errno));
            }
            restock_spares(listener->listeners);
            return;
        }
        listener->listeners->admit(listener->listeners, listener->role, fd, listener->is_local);
    }
}

/* Takes over the socket and its file, even on failure. */
static gputopk_status listener_add(struct listeners *listeners, enum listener_role role, int fd,
                                   struct socket_file *file, struct failure *failure)
{
    struct listener *listener = malloc(sizeof *listener);
    int error = listener ? uv_poll_init(listeners->loop, &listener->poll, fd) : UV_ENOMEM;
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

    listener->listeners = listeners;
    listener->role = role;
    listener->fd = fd;
    listener->is_local = address.kind == ADDRESS_UNIX;
    listener->file = *file;
    uv_timer_init(listeners->loop, &listener->timer);
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
    listeners->keeps_spares |= role == LISTENER_HTTP;
    restock_spares(listeners);
    LIST_INSERT_HEAD(&listeners->all, listener, link);
    log_info("%s on %s", role == LISTENER_RPC ? "listening" : "metrics", address_format(&address).text);
    return GPUTOPK_OK;
}

static bool must_be_loopback(const struct options *options, enum listener_role role)
{
    return role == LISTENER_RPC && !options_have_tokens(options) && !options->trust_network;
}

static gputopk_status open_unix(struct listeners *listeners, enum listener_role role, const char *path,
                                struct failure *failure)
{
    struct socket_file file;
    int fd = bind_unix(path, (mode_t)listeners->options->socket_mode, listeners->options->socket_group, &file,
                       failure);
    return fd < 0 ? failure->status : listener_add(listeners, role, fd, &file, failure);
}

static gputopk_status open_tcp(struct listeners *listeners, enum listener_role role,
                               const struct address *address, struct failure *failure)
{
    int fds[BIND_MAX_SOCKETS];
    size_t count = bind_tcp(address, must_be_loopback(listeners->options, role), fds, failure);
    gputopk_status status = count > 0 ? GPUTOPK_OK : failure->status;
    for (size_t i = 0; i < count; i++) {
        if (listener_add(listeners, role, fds[i], &(struct socket_file){0}, failure) != GPUTOPK_OK) {
            status = failure->status;
        }
    }
    return status;
}

static bool open_addresses(struct listeners *listeners, enum listener_role role,
                           const struct address *addresses, size_t count)
{
    for (const struct address *address = addresses; address < addresses + count; address++) {
        struct failure failure;
        gputopk_status status = address->kind == ADDRESS_UNIX
                                    ? open_unix(listeners, role, address->path, &failure)
                                    : open_tcp(listeners, role, address, &failure);
        if (status != GPUTOPK_OK) {
            log_error("cannot listen on %s: %s", address_format(address).text, failure.text);
            return false;
        }
    }
    return true;
}

static bool open_default(struct listeners *listeners)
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
    return open_addresses(listeners, LISTENER_RPC, &address, 1);
}

static gputopk_status adopt(struct listeners *listeners, enum listener_role role, int fd,
                            struct failure *failure)
{
    struct sockaddr_storage raw = {0};
    socklen_t size = sizeof raw;
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0 ||
        getsockname(fd, (struct sockaddr *)&raw, &size) != 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "it must come from ListenStream, with Accept=no");
    }
    if (must_be_loopback(listeners->options, role) &&
        bind_require_loopback((struct sockaddr *)&raw, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    return listener_add(listeners, role, fd, &(struct socket_file){0}, failure);
}

/* Takes the sockets that systemd passed in, and notes whether any is for clients. */
static bool adopt_all(struct listeners *listeners, bool *has_rpc)
{
    char **names = NULL;
    int count = sd_listen_fds_with_names(false, &names);
    bool adopted = count >= 0;
    if (!adopted) {
        log_error("cannot use the sockets from the service manager: %s", strerror(-count));
    }
    for (int i = 0; i < count; i++) {
        enum listener_role role = strcmp(names[i], "metrics") == 0 ? LISTENER_HTTP : LISTENER_RPC;
        struct failure failure;
        if (adopted && adopt(listeners, role, SD_LISTEN_FDS_START + i, &failure) != GPUTOPK_OK) {
            log_error("cannot use socket %d from the service manager: %s", i + 1, failure.text);
            adopted = false;
        }
        *has_rpc |= role == LISTENER_RPC;
        free(names[i]);
    }
    free(names);
    return adopted;
}

bool listeners_open(struct listeners *listeners)
{
    const struct options *options = listeners->options;
    bool has_rpc = options->listen.count > 0;
    return adopt_all(listeners, &has_rpc) && (has_rpc || open_default(listeners)) &&
           open_addresses(listeners, LISTENER_RPC, options->listen.items, options->listen.count) &&
           open_addresses(listeners, LISTENER_HTTP, options->metrics.items, options->metrics.count);
}

static void on_closed(struct closing *closing)
{
    free(CONTAINER_OF(closing, struct listener, closing));
}

void listeners_close(struct listeners *listeners, enum listener_role role)
{
    for (struct listener *listener = LIST_FIRST(&listeners->all), *next = NULL; listener; listener = next) {
        next = LIST_NEXT(listener, link);
        if (listener->role == role) {
            LIST_REMOVE(listener, link);
            socket_file_remove(&listener->file);
            closing_start(&listener->closing, (uv_handle_t *)&listener->poll, &listener->timer, on_closed);
            close(listener->fd);
        }
    }
}
