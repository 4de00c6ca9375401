/* Finding where a message ends in a stream of bytes, and refusing one that passes a limit.
 *
 * The scanner sees each byte once, in pieces of any size, and neither allocates nor keeps a pointer. Its
 * caller keeps the bytes that were scanned, in one run, for the decoders. The exception is a large payload,
 * which the caller may divert to a buffer of its own, where the job will read it:
 *
 *     frame_start(&frame, limit);
 *     for each piece that arrives:
 *         event = frame_scan(&frame, piece, size, &used, &failure);      keep the `used` bytes
 *         FRAME_PAYLOAD:  frame_divert(&frame), and put the next frame.payload_left bytes elsewhere
 *         FRAME_COMPLETE: decode it, then frame_start() for the next message
 */
#ifndef PROTO_FRAME_H
#define PROTO_FRAME_H

#include "proto/failure.h"
#include "proto/protocol.h"
#include "proto/token.h"

#include <stdbool.h>

#define FRAME_LARGE_PAYLOAD_BYTES 16384
#define FRAME_MAX_PAYLOADS 10 /* more than a valid request has; further ones are not announced */

enum frame_event {
    FRAME_MORE,     /* every byte was used, and the message goes on */
    FRAME_PAYLOAD,  /* the next `payload_left` bytes are a field's large bin or str */
    FRAME_COMPLETE, /* the message ends after the bytes used */
    FRAME_FAILED    /* too_large or protocol_error; the stream cannot be read further */
};

/* What the decoder needs to know of a message besides its bytes. */
struct frame_summary {
    uint32_t id;            /* PROTO_NO_ID until it has been read, and in a notice */
    bool is_notice;         /* known from its second token on; a notice's bytes need not be kept */
    uint64_t size;          /* bytes so far, a diverted payload counting in full */
    uint64_t kept;          /* bytes so far that were not diverted */
    uint64_t kept_payloads; /* of those, or still to be kept, the bytes within a bin, str or ext */
    uint32_t numbers;       /* in lists among the params */
    uint32_t lists;         /* within those lists */
    uint64_t timeout_ms; /* the params' field of that name, which must hold while they wait to be decoded */
    uint32_t payload_count;
    uint64_t payload_at[FRAME_MAX_PAYLOADS]; /* where among the kept bytes each diverted payload is missing */
};

struct frame {
    struct frame_summary summary;
    uint64_t payload_left; /* bytes still to come of the current bin, str or ext */

    /* Private. */
    uint64_t max_bytes;
    uint64_t tokens_owed; /* by all the open containers */
    uint64_t left[PROTO_MAX_NESTING];
    uint32_t maps; /* a bit for each open container */
    uint32_t depth;
    uint32_t envelope_size;
    uint8_t head[TOKEN_MAX_HEAD_SIZE]; /* the start of a token whose rest has not come */
    uint8_t head_size;
    bool at_timeout; /* the last token is the key timeout_ms, as far as it has come */
};

/* When the timeout passes for a message that was last read at `read_ns`; 0 if it has none so far. */
static inline uint64_t frame_deadline_ns(const struct frame_summary *summary, uint64_t read_ns)
{
    return summary->timeout_ms ? read_ns + summary->timeout_ms * 1000000 : 0;
}

/* Begins a message of at most `max_bytes`. */
void frame_start(struct frame *frame, uint64_t max_bytes);

/* Scans up to `size` bytes, stopping at the first event, and sets `*used`. After FRAME_PAYLOAD the caller may
 * simply go on scanning, which keeps the payload among the other bytes. */
enum frame_event frame_scan(struct frame *frame, const void *bytes, size_t size, size_t *used,
                            struct failure *failure);

/* Straight after FRAME_PAYLOAD: leaves the payload to the caller, and returns its size. Once all of it has
 * come, scan what follows it. Do so even with no bytes, since it may have ended the message. */
uint64_t frame_divert(struct frame *frame);

/* How many more bytes certainly belong to this message: so many can be read without touching the next. */
uint64_t frame_bytes_owed(const struct frame *frame);

#endif
