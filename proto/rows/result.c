#include "proto/rows/result.h"

#include "proto/reply.h"
#include "proto/size.h"

#include <inttypes.h>

static bool check_reply_size(struct decoder *decoder, uint64_t size, uint64_t limit)
{
    if (size <= limit) {
        return true;
    }
    failure_set(decoder->failure, GPUTOPK_TOO_LARGE,
                "reply: must be at most %s, and the results of %" PRId64 " rows need %" PRIu64 " bytes; %s",
                size_format(limit).text, decoder->rows.count, size, decoder->method->smaller_reply);
    return false;
}

bool decoder_size_plain_reply(struct decoder *decoder, uint64_t numbers, uint64_t size,
                              uint64_t max_reply_bytes)
{
    if (numbers > PROTO_MAX_PLAIN_NUMBERS) {
        failure_set(decoder->failure, GPUTOPK_TOO_LARGE,
                    "reply: its lists may hold at most %" PRIu32 " numbers, and would need %" PRIu64
                    "; ask for less, or send data as bytes",
                    PROTO_MAX_PLAIN_NUMBERS, numbers);
        return false;
    }
    decoder->request->encoded_numbers = numbers;
    decoder->request->reply_text_size = size;
    return check_reply_size(decoder, ROWS_MAX_REPLY_TEXT + size, max_reply_bytes);
}

bool decoder_size_result(struct decoder *decoder, uint64_t max_reply_bytes, size_t spare_size)
{
    struct rows_request *request = decoder->request;
    request->reply_text_size += ROWS_MAX_REPLY_TEXT;
    request->result_size = round_to_alignment(reply_room_size(ROWS_PARTS, request->reply_text_size));
    uint64_t total = ROWS_MAX_REPLY_TEXT;
    for (enum rows_part part = 0; part < ROWS_PARTS; part++) {
        uint64_t size = result_array_size(&request->parts[part]);
        if (size > UINT32_MAX && max_reply_bytes > UINT32_MAX) {
            max_reply_bytes = UINT32_MAX; /* the most that a bin holds */
        }
        total = saturating_add(total, size);
        request->result_size += round_to_alignment(size);
    }
    request->result_size += spare_size;
    return check_reply_size(decoder, total, max_reply_bytes);
}

void *rows_place_result(struct rows_request *request, void *memory)
{
    uint8_t *next = memory;
    for (struct result_array *part = request->parts; part < request->parts + ROWS_PARTS; part++) {
        part->elements = part->dtype ? next : NULL;
        next += round_to_alignment(result_array_size(part));
    }
    request->reply_room = next;
    return next + round_to_alignment(reply_room_size(ROWS_PARTS, request->reply_text_size));
}
