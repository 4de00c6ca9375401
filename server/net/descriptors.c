#include "server/net/descriptors.h"

#include "server/server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct disposal {
    struct errand errand;
    struct connection *connection;
    size_t count;
    int fds[];
};

void descriptors_receive(struct connection *connection, const struct socket_descriptors *received)
{
    struct descriptors *waiting = &connection->descriptors;
    size_t kept = MIN(received->count, PROTO_MAX_WAITING_DESCRIPTORS - waiting->count);
    memcpy(waiting->fds + waiting->count, received->fds, kept * sizeof(int));
    waiting->count += kept;
    descriptors_discard(connection, received->fds + kept, received->count - kept);
}

int descriptors_claim(struct connection *connection)
{
    struct descriptors *waiting = &connection->descriptors;
    if (waiting->count == 0) {
        return DESCRIPTOR_NONE;
    }
    int fd = waiting->fds[0];
    memmove(waiting->fds, waiting->fds + 1, --waiting->count * sizeof(int));
    return fd;
}

static void close_all(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
}

static void disposal_work(struct errand *errand)
{
    struct disposal *disposal = CONTAINER_OF(errand, struct disposal, errand);
    close_all(disposal->fds, disposal->count);
}

static void disposal_finish(struct errand *errand)
{
    struct disposal *disposal = CONTAINER_OF(errand, struct disposal, errand);
    connection_resume(disposal->connection);
    free(disposal);
}

void descriptors_discard(struct connection *connection, const int *fds, size_t count)
{
    if (count == 0) {
        return;
    }
    struct disposal *disposal = malloc(sizeof *disposal + count * sizeof(int));
    if (!disposal) {
        close_all(fds, count);
        return;
    }
    disposal->connection = connection;
    disposal->count = count;
    memcpy(disposal->fds, fds, count * sizeof(int));
    connection_hold(connection);
    mailbox_run(&connection->server->mailbox, &disposal->errand, disposal_work, disposal_finish);
}
