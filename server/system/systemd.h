/* The two conventions of systemd that the daemon follows, sd_notify(3) and sd_listen_fds(3). Each is a few
 * lines over environment variables, and so not worth a dependency. Without systemd they do nothing. */
#ifndef SERVER_SYSTEM_SYSTEMD_H
#define SERVER_SYSTEM_SYSTEMD_H

#include <stdbool.h>
#include <stdint.h>

enum { SYSTEMD_FIRST_SOCKET = 3 };

/* Sends lines such as "READY=1" to the service manager, without waiting. */
void systemd_notify(const char *state);

/* How often the manager wants "WATCHDOG=1", or 0. */
uint64_t systemd_watchdog_ms(void);

/* How many listening sockets were passed in, as descriptors from SYSTEMD_FIRST_SOCKET on. */
int systemd_socket_count(void);

/* Whether the unit gave the socket at `index` this FileDescriptorName. */
bool systemd_socket_is_named(int index, const char *name);

#endif
