/* Creating listening sockets. These block, so they are for start-up. */
#ifndef SERVER_NET_BIND_H
#define SERVER_NET_BIND_H

#include "proto/address.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { BIND_MAX_SOCKETS = 8 };

/* The file of a Unix socket that we made. `path` is empty if there is none. */
struct socket_file {
    char path[ADDRESS_PATH_SIZE];
    dev_t device;
    ino_t inode;
};

/* Listens on `path`, replacing a stale socket but neither a live one nor any other file. Nobody can connect
 * before the permissions are in place. `group` is a name, a number or NULL. Returns the socket, or -1. */
int bind_unix(const char *path, mode_t mode, const char *group, struct socket_file *file,
              struct failure *failure);

/* Removes the file, unless another daemon has replaced it. Harmless if there is none. */
void socket_file_remove(struct socket_file *file);

/* Listens on each address that the host has, and returns how many sockets that made: 0 after a failure. */
size_t bind_tcp(const struct address *address, bool loopback_only, int fds[BIND_MAX_SOCKETS],
                struct failure *failure);

/* Fails, saying how to allow it, if the address can be reached from another machine. */
gputopk_status bind_require_loopback(const struct sockaddr *address, struct failure *failure);

#endif
