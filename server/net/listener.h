/* The sockets on which the daemon accepts connections: those that it was told to make, and those that systemd
 * passed in. Only the loop calls these. */
#ifndef SERVER_NET_LISTENER_H
#define SERVER_NET_LISTENER_H

#include <stdbool.h>

struct server;

enum listener_role { LISTENER_RPC, LISTENER_HTTP };

/* Opens them all, or logs why not. Either way, close both roles before the loop ends. */
bool listeners_open(struct server *server);

/* Stops listening and removes the sockets' files. Closing twice is harmless. */
void listeners_close(struct server *server, enum listener_role role);

#endif
