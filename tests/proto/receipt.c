#include "tests/proto/receipt.h"

#include "tests/proto/reply_copy.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static uint64_t limit_of(struct arrival arrival)
{
    return arrival.max_bytes ? arrival.max_bytes : PROTO_DEFAULT_MAX_MESSAGE_BYTES;
}

static void *copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size ? size : 1);
    cr_assert_not_null(copy);
    return size ? memcpy(copy, bytes, size) : copy;
}

static size_t next_fragment(struct arrival arrival, size_t used, size_t size)
{
    size_t fragment = !used && arrival.first_fragment ? arrival.first_fragment : arrival.fragment;
    return fragment && fragment < size - used ? fragment : size - used;
}

void receipt_scan(struct receipt *receipt, const void *bytes, size_t size, struct arrival arrival)
{
    *receipt = (struct receipt){.event = FRAME_MORE};
    struct frame frame;
    frame_start(&frame, limit_of(arrival));
    char *kept = copy_of(bytes, size);
    size_t kept_size = 0;
    do {
        const char *fragment = (const char *)bytes + receipt->used;
        size_t used;
        receipt->event = frame_scan(&frame, fragment, next_fragment(arrival, receipt->used, size), &used,
                                    &receipt->failure);
        memcpy(kept + kept_size, fragment, used);
        kept_size += used;
        receipt->used += used;
        if (receipt->event == FRAME_PAYLOAD && !arrival.keeps_payloads) {
            cr_assert_leq(frame.payload_left, size - receipt->used);
            receipt->message.payloads[frame.summary.payload_count] =
                copy_of(fragment + used, frame.payload_left);
            receipt->used += frame_divert(&frame);
        }
    } while (receipt->event == FRAME_PAYLOAD || (receipt->event == FRAME_MORE && receipt->used < size));
    cr_assert_eq(frame.summary.kept, kept_size);
    cr_assert_eq(frame.summary.size, receipt->used);
    receipt->message.summary = frame.summary;
    receipt->message.bytes = copy_of(kept, kept_size);
    free(kept);
}

void receipt_of(struct receipt *receipt, const char *method, const struct params *params,
                struct arrival arrival)
{
    msgpack_sbuffer bytes = {0};
    params_pack(params, RECEIPT_ID, method, &bytes);
    receipt_scan(receipt, bytes.data, bytes.size, arrival);
    cr_assert_eq(receipt->event, FRAME_COMPLETE, "%s", receipt->failure.text);
    cr_assert_eq(receipt->used, bytes.size);
    msgpack_sbuffer_destroy(&bytes);
}

void receipt_of_text(struct receipt *receipt, const char *method, const char *params)
{
    struct params parsed = {0};
    params_parse(&parsed, params);
    receipt_of(receipt, method, &parsed, (struct arrival){0});
    params_free(&parsed);
}

gputopk_status receipt_decode(struct receipt *receipt, struct arrival arrival)
{
    size_t size = topk_workspace_size(&receipt->message);
    receipt->workspace = malloc(size);
    cr_assert_not_null(receipt->workspace);
    gputopk_status status = topk_decode(&receipt->message, receipt->workspace, limit_of(arrival),
                                        &receipt->topk, &receipt->failure);
    cr_assert_leq(receipt->topk.base.workspace_used, size);
    free((void *)receipt->message.bytes);
    receipt->message.bytes = NULL;
    return status;
}

void receipt_free(struct receipt *receipt)
{
    for (uint32_t i = 0; i < receipt->message.summary.payload_count; i++) {
        free((void *)receipt->message.payloads[i]);
    }
    free((void *)receipt->message.bytes);
    free(receipt->workspace);
    free(receipt->result);
}

msgpack_object reply_unpack(const struct reply *reply, msgpack_unpacked *unpacked)
{
    unpacked->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    char *bytes = msgpack_zone_malloc(unpacked->zone, reply->size);
    reply_copy(reply, bytes);
    size_t offset = 0;
    cr_assert_eq(msgpack_unpack(bytes, reply->size, &offset, unpacked->zone, &unpacked->data),
                 MSGPACK_UNPACK_SUCCESS);
    return unpacked->data;
}
