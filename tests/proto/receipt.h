/* Receives and decodes a message as a server would. Every buffer has exactly the size that proto asked for,
 * so that a sanitizer sees any access beyond it. */
#ifndef TESTS_PROTO_RECEIPT_H
#define TESTS_PROTO_RECEIPT_H

#include "proto/topk.h"
#include "tests/e2e/params.h"

#define RECEIPT_ID 7

struct arrival {
    size_t first_fragment; /* bytes in the first fragment; 0 for as many as in the others */
    size_t fragment;       /* 0 for all that is left */
    bool keeps_payloads;
    uint64_t max_bytes; /* of the request and of its reply; 0 for the default */
};

struct receipt {
    enum frame_event event;
    size_t used;
    struct failure failure;
    struct message message;
    struct topk topk;
    void *workspace;
    void *result;
};

/* Scans until the message ends or fails, or the bytes run out. */
void receipt_scan(struct receipt *receipt, const void *bytes, size_t size, struct arrival arrival);

/* Scans a whole request. */
void receipt_of(struct receipt *receipt, const char *method, const struct params *params,
                struct arrival arrival);

/* The same, with params written out as for params_parse(). */
void receipt_of_text(struct receipt *receipt, const char *method, const char *params);

/* Decodes it as topk, and then frees the kept bytes, which nothing may need any more. */
gputopk_status receipt_decode(struct receipt *receipt, struct arrival arrival);

void receipt_free(struct receipt *receipt);

/* Joins a reply and reads it with msgpack-c, asserting that it is one whole message. `unpacked` starts
 * zeroed, and owns the bytes. */
msgpack_object reply_unpack(const struct reply *reply, msgpack_unpacked *unpacked);

#endif
