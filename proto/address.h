/* Where a daemon listens: unix:PATH, tcp:HOST:PORT or tcp:[IPV6]:PORT. Nothing here resolves a name. */
#ifndef PROTO_ADDRESS_H
#define PROTO_ADDRESS_H

#include "proto/failure.h"

#define ADDRESS_PATH_SIZE 108 /* that of sockaddr_un.sun_path */
#define ADDRESS_HOST_SIZE 256
#define ADDRESS_SYSTEM_PATH "/run/gpu-topkd/gpu-topkd.sock"

enum address_kind { ADDRESS_UNIX, ADDRESS_TCP };

struct address {
    enum address_kind kind;
    char path[ADDRESS_PATH_SIZE];
    char host[ADDRESS_HOST_SIZE]; /* without brackets */
    uint16_t port;                /* 0 lets a listener take any free port */
};

struct address_text {
    char text[ADDRESS_HOST_SIZE + sizeof "tcp:[]:65535"];
};

/* Fails with GPUTOPK_INVALID_ARGUMENT, also for a path that a socket cannot hold. */
gputopk_status address_parse(const char *text, struct address *address, struct failure *failure);

/* The socket in `runtime_dir`, which is the value of XDG_RUNTIME_DIR; if that is NULL or empty, the system's.
 * The daemon listens there by default. A client tries that one, and then address_default(NULL). */
gputopk_status address_default(const char *runtime_dir, struct address *address, struct failure *failure);

/* The text that address_parse() would read. */
struct address_text address_format(const struct address *address);

#endif
