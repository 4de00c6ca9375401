#include "server/system/systemd.h"

#include "server/log.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_SOCKETS = 1024 };

static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

void systemd_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = path ? strlen(path) : 0;
    if (size == 0 || size >= sizeof address.sun_path) {
        return;
    }
    memcpy(address.sun_path, path, size);
    if (path[0] == '@') {
        address.sun_path[0] = '\0'; /* the abstract namespace */
    }
    socklen_t address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address, address_size) < 0) {
        log_limited(LOG_LEVEL_WARNING, "cannot notify the service manager: %s", strerror(errno));
    }
    if (fd >= 0) {
        close(fd);
    }
}

uint64_t systemd_watchdog_ms(void)
{
    uint64_t pid = number_in("WATCHDOG_PID");
    return pid == 0 || pid == (uint64_t)getpid() ? number_in("WATCHDOG_USEC") / 1000 : 0;
}

int systemd_socket_count(void)
{
    uint64_t count = number_in("LISTEN_FDS");
    return number_in("LISTEN_PID") == (uint64_t)getpid() && count <= MAX_SOCKETS ? (int)count : 0;
}

bool systemd_socket_is_named(int index, const char *name)
{
    const char *names = getenv("LISTEN_FDNAMES"); /* joined by colons */
    for (; names && index > 0; index--) {
        names = strchr(names, ':');
        names = names ? names + 1 : NULL;
    }
    return names && strcspn(names, ":") == strlen(name) && strncmp(names, name, strlen(name)) == 0;
}
