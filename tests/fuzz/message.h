/* For the targets whose input is a request: whether to divert large payloads, and then one message. */
#ifndef TESTS_FUZZ_MESSAGE_H
#define TESTS_FUZZ_MESSAGE_H

#include "proto/reply.h"
#include "tests/fuzz/fuzz.h"
#include "tests/proto/reply_copy.h"

enum { FUZZ_MAX_REPLY_BYTES = 1 << 16 };

static inline void fuzz_check_reply(const struct reply *reply)
{
    REQUIRE(reply->size <= FUZZ_MAX_REPLY_BYTES);
    void *joined = fuzz_allocate(reply->size);
    reply_copy(reply, joined);
    free(joined);
}

static inline bool fuzz_is_named(const struct message *message, const char *method)
{
    struct method_name name = request_method(message);
    return name.size == strlen(method) && memcmp(name.text, method, name.size) == 0;
}

/* Calls `serve` if the input holds a whole request, with the bytes that were not diverted. */
static inline void fuzz_deliver(const uint8_t *bytes, size_t size,
                                void (*serve)(struct message *message, const uint8_t *kept))
{
    bool diverts = fuzz_take(&bytes, &size) % 2;
    uint8_t *kept = fuzz_allocate(size);
    void *payloads[FRAME_MAX_PAYLOADS] = {0};
    struct message message = {0};
    struct frame frame;
    frame_start(&frame, PROTO_DEFAULT_MAX_MESSAGE_BYTES);

    enum frame_event event = FRAME_PAYLOAD;
    for (size_t at = 0, kept_size = 0, diverted = 0; event == FRAME_PAYLOAD;) {
        struct failure failure;
        size_t used = 0;
        event = frame_scan(&frame, bytes + at, size - at, &used, &failure);
        memcpy(kept + kept_size, bytes + at, used);
        kept_size += used;
        at += used;
        if (event == FRAME_PAYLOAD && diverts && frame.payload_left <= size - at) {
            REQUIRE(diverted < FRAME_MAX_PAYLOADS);
            size_t payload_size = frame_divert(&frame);
            message.payloads[diverted] = payloads[diverted] = fuzz_copy(bytes + at, payload_size);
            diverted++;
            at += payload_size;
        }
    }
    if (event == FRAME_COMPLETE && !frame.summary.is_notice) {
        message.summary = frame.summary;
        serve(&message, kept);
    }

    for (size_t i = 0; i < FRAME_MAX_PAYLOADS; i++) {
        free(payloads[i]);
    }
    free(kept);
}

#endif
