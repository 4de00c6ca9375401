#include "tests/e2e/peer.h"

#include "proto/address.h"
#include "tests/e2e/daemon.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_SIZE 65536

static bool fail(struct peer *peer, const char *what, int error)
{
    snprintf(peer->error, sizeof peer->error, "%s%s%s", what, error ? ": " : "",
             error ? strerror(error) : "");
    return false;
}

static int connect_to(int descriptor, const struct address *address)
{
    if (address->kind == ADDRESS_UNIX) {
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        memcpy(name.sun_path, address->path, sizeof name.sun_path);
        return connect(descriptor, (const struct sockaddr *)&name, sizeof name);
    }
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_port = htons(address->port)};
    if (inet_pton(AF_INET, address->host, &name.sin_addr) != 1) {
        errno = EINVAL;
        return -1;
    }
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(descriptor, (const struct sockaddr *)&name, sizeof name);
}

bool peer_connect(struct peer *peer, const char *address)
{
    *peer = (struct peer){.socket = -1};
    struct address parsed;
    struct failure failure;
    if (address_parse(address, &parsed, &failure)) {
        return fail(peer, failure.text, 0);
    }
    peer->socket = socket(parsed.kind == ADDRESS_UNIX ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(peer->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(peer->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect_to(peer->socket, &parsed) || !msgpack_unpacker_init(&peer->unpacker, READ_SIZE)) {
        fail(peer, "connect", errno);
        close(peer->socket);
        return false;
    }
    return true;
}

void peer_close(struct peer *peer)
{
    close(peer->socket);
    msgpack_unpacked_destroy(&peer->reply);
    msgpack_unpacker_destroy(&peer->unpacker);
}

static ssize_t send_some(int socket, const void *bytes, size_t size, int descriptor)
{
    struct iovec piece = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    if (descriptor >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof descriptor);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool peer_write(struct peer *peer, const void *bytes, size_t size, int descriptor)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t step =
            send_some(peer->socket, (const char *)bytes + sent, size - sent, sent ? -1 : descriptor);
        if (step < 0 && errno != EINTR) {
            return false;
        }
        sent += step > 0 ? (size_t)step : 0;
    }
    return true;
}

static bool send_with(struct peer *peer, const char *method, const struct params *params, int descriptor)
{
    msgpack_sbuffer message = {0};
    params_pack(params, ++peer->last_id, method, &message);
    bool is_sent = peer_write(peer, message.data, message.size, descriptor);
    msgpack_sbuffer_destroy(&message);
    return is_sent;
}

bool peer_send(struct peer *peer, const char *method, const struct params *params)
{
    return send_with(peer, method, params, -1);
}

static bool take_reply(struct peer *peer, msgpack_object reply)
{
    if (reply.type != MSGPACK_OBJECT_ARRAY || reply.via.array.size != 4) {
        return fail(peer, "the reply is no list of four", 0);
    }
    const msgpack_object *items = reply.via.array.ptr;
    bool is_failure = items[2].type == MSGPACK_OBJECT_STR && items[2].via.str.size;
    if (items[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER || items[0].via.u64 != 1 ||
        items[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        items[is_failure ? 3 : 2].type != MSGPACK_OBJECT_NIL) {
        return fail(peer, "the reply is neither a success nor a failure", 0);
    }
    peer->id = (uint32_t)items[1].via.u64;
    peer->result = items[3];
    peer->error[0] = '\0';
    if (is_failure) {
        snprintf(peer->error, sizeof peer->error, "%.*s", (int)items[2].via.str.size, items[2].via.str.ptr);
    }
    return true;
}

bool peer_receive(struct peer *peer)
{
    peer->result = (msgpack_object){.type = MSGPACK_OBJECT_NIL};
    msgpack_unpack_return state;
    while ((state = msgpack_unpacker_next(&peer->unpacker, &peer->reply)) == MSGPACK_UNPACK_CONTINUE) {
        if (!msgpack_unpacker_reserve_buffer(&peer->unpacker, READ_SIZE)) {
            return fail(peer, "receive", ENOMEM);
        }
        ssize_t size = recv(peer->socket, msgpack_unpacker_buffer(&peer->unpacker),
                            msgpack_unpacker_buffer_capacity(&peer->unpacker), 0);
        if (size == 0) {
            return fail(peer, "the daemon closed the connection", 0);
        }
        if (size < 0 && errno != EINTR) {
            return fail(peer, "receive", errno);
        }
        msgpack_unpacker_buffer_consumed(&peer->unpacker, size > 0 ? (size_t)size : 0);
    }
    return state == MSGPACK_UNPACK_SUCCESS ? take_reply(peer, peer->reply.data)
                                           : fail(peer, "the reply is not MessagePack", 0);
}

static bool call_with(struct peer *peer, const char *method, const struct params *params, int descriptor)
{
    if (!send_with(peer, method, params, descriptor)) {
        return fail(peer, "send", errno);
    }
    return peer_receive(peer) && !peer->error[0] &&
           (peer->id == peer->last_id || fail(peer, "the reply is to another request", 0));
}

bool peer_call(struct peer *peer, const char *method, const struct params *params)
{
    return call_with(peer, method, params, -1);
}

static bool ask_with(struct peer *peer, const char *method, const char *text, int descriptor)
{
    struct params params = {0};
    params_parse(&params, text);
    bool has_succeeded = call_with(peer, method, &params, descriptor);
    params_free(&params);
    return has_succeeded;
}

bool peer_ask(struct peer *peer, const char *method, const char *params)
{
    return ask_with(peer, method, params, -1);
}

bool peer_failed_with(const struct peer *peer, const char *code)
{
    return strncmp(peer->error, code, strlen(code)) == 0 && peer->error[strlen(code)] == ':';
}

int64_t peer_counter(struct peer *peer, const char *name)
{
    if (!peer_call(peer, "stats", NULL)) {
        return -1;
    }
    msgpack_object counter = object_find(peer->result, name);
    return counter.type == MSGPACK_OBJECT_POSITIVE_INTEGER ? counter.via.i64 : -1;
}

static bool map_and_attach(struct peer *peer, int descriptor, struct shared_memory *memory)
{
    if (ftruncate(descriptor, (off_t)memory->size) || fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK)) {
        return fail(peer, "memfd", errno);
    }
    if (!ask_with(peer, "attach", "kind: memfd", descriptor)) {
        return false;
    }
    memory->region = object_find(peer->result, "region").via.u64;
    void *bytes = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    memory->bytes = bytes == MAP_FAILED ? NULL : bytes;
    return memory->bytes || fail(peer, "mmap", errno);
}

bool peer_attach(struct peer *peer, size_t size, struct shared_memory *memory)
{
    *memory = (struct shared_memory){.size = size};
    int descriptor = memfd_create("gpu-topkd-test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0) {
        return fail(peer, "memfd", errno);
    }
    bool is_attached = map_and_attach(peer, descriptor, memory);
    close(descriptor);
    return is_attached;
}

void shared_memory_unmap(struct shared_memory *memory)
{
    if (memory->bytes) {
        munmap(memory->bytes, memory->size);
        memory->bytes = NULL;
    }
}
