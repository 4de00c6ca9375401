#include "server/net/bind.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum { STREAM = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

static gputopk_status system_failure(struct failure *failure, const char *doing)
{
    return failure_set(failure, GPUTOPK_UNAVAILABLE, "%s%s%s", doing, *doing ? ": " : "", strerror(errno));
}

/* ---- Unix ---- */

static gputopk_status find_group(const char *name, gid_t *group, struct failure *failure)
{
    const struct group *entry = getgrnam(name);
    char *rest = NULL;
    unsigned long number = entry ? entry->gr_gid : strtoul(name, &rest, 10);
    if ((rest && *rest) || number >= (gid_t)-1) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "--socket-group: there is no group %s", name);
    }
    *group = (gid_t)number;
    return GPUTOPK_OK;
}

static gputopk_status clear_path(const struct sockaddr_un *address, struct failure *failure)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0) {
        return GPUTOPK_OK;
    }
    if (!S_ISSOCK(status.st_mode)) {
        return failure_set(failure, GPUTOPK_UNAVAILABLE, "the path exists and is not a socket");
    }
    int probe = socket(AF_UNIX, STREAM, 0);
    if (probe < 0) {
        return system_failure(failure, "");
    }
    int error = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    close(probe);
    if (error == 0 || error == EAGAIN) {
        return failure_set(failure, GPUTOPK_UNAVAILABLE, "another process is already listening there");
    }
    errno = error;
    if (error != ECONNREFUSED) {
        return system_failure(failure, "cannot tell whether the socket is in use");
    }
    return unlink(address->sun_path) == 0 ? GPUTOPK_OK
                                          : system_failure(failure, "cannot remove the stale socket");
}

static gputopk_status listen_unix(int fd, const struct sockaddr_un *address, mode_t mode, gid_t group,
                                  struct socket_file *file, struct failure *failure)
{
    mode_t mask = umask(~mode & 0777);
    int bound = bind(fd, (const struct sockaddr *)address, sizeof *address);
    umask(mask);
    struct stat status;
    if (bound != 0 || lstat(address->sun_path, &status) != 0) {
        return system_failure(failure, "");
    }
    *file = (struct socket_file){.device = status.st_dev, .inode = status.st_ino};
    memcpy(file->path, address->sun_path, sizeof file->path);
    if (group != (gid_t)-1 && lchown(file->path, (uid_t)-1, group) != 0) {
        return system_failure(failure, "cannot set the socket's group");
    }
    return listen(fd, SOMAXCONN) == 0 ? GPUTOPK_OK : system_failure(failure, "");
}

int bind_unix(const char *path, mode_t mode, const char *group, struct socket_file *file,
              struct failure *failure)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    gid_t gid = (gid_t)-1;
    file->path[0] = '\0';
    if ((group && find_group(group, &gid, failure) != GPUTOPK_OK) ||
        clear_path(&address, failure) != GPUTOPK_OK) {
        return -1;
    }
    int fd = socket(AF_UNIX, STREAM, 0);
    if (fd < 0) {
        system_failure(failure, "");
    } else if (listen_unix(fd, &address, mode, gid, file, failure) != GPUTOPK_OK) {
        socket_file_remove(file);
        close(fd);
        return -1;
    }
    return fd;
}

void socket_file_remove(struct socket_file *file)
{
    struct stat status;
    if (file->path[0] && lstat(file->path, &status) == 0 && status.st_dev == file->device &&
        status.st_ino == file->inode) {
        unlink(file->path);
    }
    file->path[0] = '\0';
}

/* ---- TCP ---- */

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    }
    if (address->sa_family == AF_INET6) {
        const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
        return IN6_IS_ADDR_LOOPBACK(host) ||
               (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
    }
    return address->sa_family == AF_UNIX;
}

gputopk_status bind_require_loopback(const struct sockaddr *address, struct failure *failure)
{
    if (is_loopback(address)) {
        return GPUTOPK_OK;
    }
    return failure_set(
        failure, GPUTOPK_INVALID_ARGUMENT,
        "TCP beyond loopback needs --token-file, or --trust-network if anyone who can reach it may use it");
}

/* Returns the socket, or -1 with errno set. */
static int listen_tcp(const struct addrinfo *entry)
{
    int fd = socket(entry->ai_family, STREAM, 0);
    if (fd < 0) {
        return -1;
    }
    int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (entry->ai_family == AF_INET6) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    }
    if (bind(fd, entry->ai_addr, entry->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    return fd;
}

/* /etc/hosts often gives localhost the same address twice. */
static bool is_repeat(const struct addrinfo *first, const struct addrinfo *entry)
{
    for (; first != entry; first = first->ai_next) {
        if (first->ai_addrlen == entry->ai_addrlen &&
            memcmp(first->ai_addr, entry->ai_addr, entry->ai_addrlen) == 0) {
            return true;
        }
    }
    return false;
}

/* An address that this machine lacks, such as ::1 without IPv6, is passed over as long as another serves. */
static gputopk_status listen_on_each(const struct addrinfo *entries, bool loopback_only, int *fds,
                                     size_t *count, struct failure *failure)
{
    for (const struct addrinfo *entry = entries; entry && *count < BIND_MAX_SOCKETS; entry = entry->ai_next) {
        if (loopback_only && bind_require_loopback(entry->ai_addr, failure) != GPUTOPK_OK) {
            return failure->status;
        }
        if (is_repeat(entries, entry)) {
            continue;
        }
        int fd = listen_tcp(entry);
        if (fd >= 0) {
            fds[(*count)++] = fd;
        } else if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT) {
            return system_failure(failure, "");
        }
    }
    return *count > 0 ? GPUTOPK_OK : system_failure(failure, "");
}

size_t bind_tcp(const struct address *address, bool loopback_only, int fds[BIND_MAX_SOCKETS],
                struct failure *failure)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *entries = NULL;
    int error = getaddrinfo(address->host, port, &hints, &entries);
    if (error != 0) {
        failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s", gai_strerror(error));
        return 0;
    }
    size_t count = 0;
    if (listen_on_each(entries, loopback_only, fds, &count, failure) != GPUTOPK_OK) {
        while (count > 0) {
            close(fds[--count]);
        }
    }
    freeaddrinfo(entries);
    return count;
}
