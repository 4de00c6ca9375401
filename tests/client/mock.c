#include "tests/client/mock.h"

#include "tests/e2e/daemon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_BYTES 65536

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "mock: expected %s\n", what);
        abort();
    }
}

static void be_patient(int socket)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

void mock_hang_up(struct mock *mock)
{
    if (mock->socket >= 0) {
        close(mock->socket);
        mock->socket = -1;
        msgpack_unpacked_destroy(&mock->request);
        msgpack_unpacker_destroy(&mock->unpacker);
    }
}

void mock_accept_again(struct mock *mock)
{
    mock_hang_up(mock);
    mock->socket = accept(mock->listener, NULL, NULL);
    require(mock->socket >= 0, "a connection");
    be_patient(mock->socket);
    msgpack_unpacker_init(&mock->unpacker, READ_BYTES);
    msgpack_unpacked_init(&mock->request);
}

/* Returns false at the connection's end. */
static bool receive(struct mock *mock)
{
    while (msgpack_unpacker_next(&mock->unpacker, &mock->request) != MSGPACK_UNPACK_SUCCESS) {
        msgpack_unpacker_reserve_buffer(&mock->unpacker, READ_BYTES);
        ssize_t size = read(mock->socket, msgpack_unpacker_buffer(&mock->unpacker), READ_BYTES);
        if (size <= 0) {
            return false;
        }
        msgpack_unpacker_buffer_consumed(&mock->unpacker, (size_t)size);
    }
    return true;
}

static void require_spelling(msgpack_object object, const char *wanted)
{
    char *got = object_format(object);
    if (strcmp(got, wanted) != 0) {
        fprintf(stderr, "mock: got %s\n", got);
        require(false, wanted);
    }
    free(got);
}

void mock_expect(struct mock *mock, const char *method, const char *params)
{
    require(receive(mock), method);
    msgpack_object message = mock->request.data;
    require(message.type == MSGPACK_OBJECT_ARRAY && message.via.array.size == 4, "a request");
    const msgpack_object *parts = message.via.array.ptr;
    require_spelling(parts[0], "0");
    require_spelling(parts[2], method);
    require(parts[3].type == MSGPACK_OBJECT_ARRAY && parts[3].via.array.size == 1, "one parameter");
    mock->id = (uint32_t)parts[1].via.u64;
    mock->params = parts[3].via.array.ptr[0];
    if (params) {
        require_spelling(mock->params, params);
    }
}

void mock_write(struct mock *mock, const void *bytes, size_t size)
{
    require(send(mock->socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size, "the client to read");
}

static void answer(struct mock *mock, uint32_t id, const char *error, const char *fields)
{
    msgpack_sbuffer reply = {0};
    msgpack_packer packer;
    msgpack_packer_init(&packer, &reply, msgpack_sbuffer_write);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, 1);
    msgpack_pack_uint32(&packer, id);
    if (error) {
        msgpack_pack_str_with_body(&packer, error, strlen(error));
        msgpack_pack_nil(&packer);
    } else {
        struct params result = {0};
        params_parse(&result, fields);
        msgpack_pack_nil(&packer);
        msgpack_pack_map(&packer, result.count);
        msgpack_sbuffer_write(&reply, result.count ? result.fields.data : "", result.fields.size);
        params_free(&result);
    }
    mock_write(mock, reply.data, reply.size);
    msgpack_sbuffer_destroy(&reply);
}

void mock_reply_to(struct mock *mock, uint32_t id, const char *fields)
{
    answer(mock, id, NULL, fields);
}

void mock_fail_to(struct mock *mock, uint32_t id, const char *error)
{
    answer(mock, id, error, NULL);
}

void mock_reply(struct mock *mock, const char *fields)
{
    mock_reply_to(mock, mock->id, fields);
}

void mock_fail(struct mock *mock, const char *error)
{
    mock_fail_to(mock, mock->id, error);
}

void mock_discard(struct mock *mock)
{
    char bytes[READ_BYTES];
    while (read(mock->socket, bytes, sizeof bytes) > 0) {
    }
}

static void *run(void *context)
{
    struct mock *mock = context;
    mock_accept_again(mock);
    if (mock->script) {
        mock->script(mock);
    }
    require(mock->socket < 0 || !receive(mock), "no more requests");
    mock_hang_up(mock);
    return NULL;
}

void mock_start(struct mock *mock, void (*script)(struct mock *mock))
{
    *mock = (struct mock){.socket = -1, .folder = "/tmp/gputopk-mock-XXXXXX", .script = script};
    require(mkdtemp(mock->folder), "a folder");
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path, sizeof name.sun_path, "%s/gpu-topkd.sock", mock->folder);
    snprintf(mock->address, sizeof mock->address, "unix:%s/gpu-topkd.sock", mock->folder);
    mock->listener = socket(AF_UNIX, SOCK_STREAM, 0);
    be_patient(mock->listener);
    require(bind(mock->listener, (const struct sockaddr *)&name, sizeof name) == 0 &&
                listen(mock->listener, 8) == 0 && pthread_create(&mock->thread, NULL, run, mock) == 0,
            "to listen");
    unsetenv("GPU_TOPK_TOKEN");
}

void mock_stop(struct mock *mock)
{
    pthread_join(mock->thread, NULL);
    close(mock->listener);
    unlink(mock->address + strlen("unix:"));
    rmdir(mock->folder);
}
