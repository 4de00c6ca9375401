/* A whole message as a request: its method, and the params of every method but topk. */
#ifndef PROTO_REQUEST_H
#define PROTO_REQUEST_H

#include "proto/frame.h"

/* A message that the scanner has completed. It borrows everything that it points to. */
struct message {
    struct frame_summary summary;
    const uint8_t *bytes;                     /* the summary.kept bytes, at any alignment */
    const void *payloads[FRAME_MAX_PAYLOADS]; /* the diverted ones, in order, aligned to PROTO_ALIGNMENT */
};

enum method {
    METHOD_TOPK,
    METHOD_PING,
    METHOD_INFO,
    METHOD_STATS,
    METHOD_AUTH,
    METHOD_ATTACH,
    METHOD_DETACH,
    METHOD_UNKNOWN
};

enum attach_kind { ATTACH_MEMFD, ATTACH_CUDA_IPC };

struct auth_params {
    const uint8_t *token; /* points into the message */
    size_t token_size;
};

struct attach_params {
    enum attach_kind kind;
    bool has_device;
    uint8_t handle[PROTO_IPC_HANDLE_BYTES];
    uint8_t device[PROTO_UUID_BYTES];
};

struct detach_params {
    uint64_t region;
};

struct request {
    uint32_t id;
    enum method method;
    union {
        struct auth_params auth;
        struct attach_params attach;
        struct detach_params detach;
    } params;
};

/* Reads a message that is not a notice, in a time that does not depend on its size. The params of topk are
 * left to topk_decode(). A failure, unknown_method or invalid_argument, costs only this request. `id` and
 * `method` are set even then, so that the caller can answer `unauthenticated` in its place. A refused attach
 * is of kind ATTACH_MEMFD unless it was seen to be another, so that its descriptor is used up. */
gputopk_status request_open(const struct message *message, struct request *request, struct failure *failure);

const char *method_name(enum method method);

#endif
