/* The protocol's constants and fixed limits. */
#ifndef PROTO_PROTOCOL_H
#define PROTO_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#define PROTO_VERSION 1
#define PROTO_NO_ID UINT32_MAX /* in a failure that belongs to no request */

#define PROTO_DEFAULT_MAX_MESSAGE_BYTES (UINT64_C(1) << 30)
#define PROTO_MAX_BYTES_BEFORE_AUTH 4096
#define PROTO_MAX_PLAIN_NUMBERS (UINT32_C(1) << 24)
#define PROTO_MAX_NESTING 16
#define PROTO_MAX_ROW_ELEMENTS (INT64_C(1) << 40)
#define PROTO_MAX_EMPTY_ROWS (UINT32_C(1) << 20) /* in a shape, where they take no bytes of the request */
#define PROTO_MAX_RANK 8
#define PROTO_MAX_REGIONS 256
#define PROTO_MAX_WAITING_DESCRIPTORS 16

/* A longer one is cut to this: over thirty years, and still safe to add to a clock in nanoseconds. */
#define PROTO_MAX_TIMEOUT_MS (UINT64_C(1) << 40)

#define PROTO_IPC_HANDLE_BYTES 64
#define PROTO_UUID_BYTES 16

/* Of every array that a decoded request points to, but for those in a region. */
#define PROTO_ALIGNMENT 16

static inline size_t round_to_alignment(size_t size)
{
    return (size + PROTO_ALIGNMENT - 1) / PROTO_ALIGNMENT * PROTO_ALIGNMENT;
}

#endif
