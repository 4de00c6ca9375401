#include "proto/address.h"

#include "proto/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"
#define TCP_PREFIX "tcp:"
#define SOCKET_NAME "/gpu-topkd.sock"

_Static_assert(ADDRESS_PATH_SIZE == sizeof(struct sockaddr_un){0}.sun_path, "a path must fit a socket");

static gputopk_status refuse(const char *text, const char *why, struct failure *failure)
{
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "address %s: %s",
                       text_quote(text, strlen(text)).text, why);
}

static gputopk_status set_path(struct address *address, const char *start, const char *rest,
                               struct failure *failure)
{
    *address = (struct address){.kind = ADDRESS_UNIX};
    int length = snprintf(address->path, sizeof address->path, "%s%s", start, rest);
    if ((size_t)length >= sizeof address->path) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "socket path %s is too long: it has %d bytes, and at most %d fit",
                           text_quote(start, strlen(start)).text, length, ADDRESS_PATH_SIZE - 1);
    }
    return GPUTOPK_OK;
}

static bool parse_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return digits && !text[digits] && number <= UINT16_MAX;
}

static bool is_host(const char *host, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (host[i] <= ' ' || host[i] > '~' || strchr("[]/", host[i])) {
            return false;
        }
    }
    return size && size < ADDRESS_HOST_SIZE;
}

static gputopk_status parse_tcp(const char *text, struct address *address, struct failure *failure)
{
    *address = (struct address){.kind = ADDRESS_TCP};
    const char *host = text + strlen(TCP_PREFIX);
    const char *colon = strrchr(host, ':');
    if (!colon || !parse_port(colon + 1, &address->port)) {
        return refuse(text, "must end in a port from 0 to 65535, as in tcp:127.0.0.1:7070", failure);
    }
    size_t size = (size_t)(colon - host);
    if (size >= 2 && host[0] == '[' && host[size - 1] == ']') {
        host++;
        size -= 2;
    } else if (memchr(host, ':', size)) {
        return refuse(text, "an IPv6 host must be in brackets, as in tcp:[::1]:7070", failure);
    }
    if (!is_host(host, size)) {
        return refuse(text, "must have a host's name or number, as in tcp:127.0.0.1:7070", failure);
    }
    memcpy(address->host, host, size);
    return GPUTOPK_OK;
}

gputopk_status address_parse(const char *text, struct address *address, struct failure *failure)
{
    if (strncmp(text, TCP_PREFIX, strlen(TCP_PREFIX)) == 0) {
        return parse_tcp(text, address, failure);
    }
    if (strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0 && text[strlen(UNIX_PREFIX)]) {
        return set_path(address, text + strlen(UNIX_PREFIX), "", failure);
    }
    return refuse(text, "must be unix:PATH or tcp:HOST:PORT", failure);
}

gputopk_status address_default(const char *runtime_dir, struct address *address, struct failure *failure)
{
    if (runtime_dir && *runtime_dir) {
        return set_path(address, runtime_dir, SOCKET_NAME, failure);
    }
    return set_path(address, ADDRESS_SYSTEM_PATH, "", failure);
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    if (address->kind == ADDRESS_UNIX) {
        snprintf(out.text, sizeof out.text, UNIX_PREFIX "%s", address->path);
    } else if (strchr(address->host, ':')) {
        snprintf(out.text, sizeof out.text, TCP_PREFIX "[%s]:%u", address->host, address->port);
    } else {
        snprintf(out.text, sizeof out.text, TCP_PREFIX "%s:%u", address->host, address->port);
    }
    return out;
}
