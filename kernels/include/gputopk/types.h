/* The vocabulary that the client library and the kernels share.
 *
 * Every enumeration only ever gains values, and the zero of each option is its default. Structs hold them as
 * uint32_t, so that their layout does not depend on the compiler. */
#ifndef GPUTOPK_TYPES_H
#define GPUTOPK_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define GPUTOPK_API __attribute__((visibility("default")))

/* X(constant, name). The daemon may send any failure but those from no_memory to timed_out. */
#define GPUTOPK_STATUSES(X)                                                                                  \
    X(GPUTOPK_OK, "ok")                                                                                      \
    X(GPUTOPK_INVALID_ARGUMENT, "invalid_argument")                                                          \
    X(GPUTOPK_UNKNOWN_METHOD, "unknown_method")                                                              \
    X(GPUTOPK_TOO_LARGE, "too_large")                                                                        \
    X(GPUTOPK_OVERLOADED, "overloaded")                                                                      \
    X(GPUTOPK_DEADLINE_EXCEEDED, "deadline_exceeded")                                                        \
    X(GPUTOPK_UNAUTHENTICATED, "unauthenticated")                                                            \
    X(GPUTOPK_UNAVAILABLE, "unavailable")                                                                    \
    X(GPUTOPK_UNSUPPORTED, "unsupported")                                                                    \
    X(GPUTOPK_PROTOCOL_ERROR, "protocol_error")                                                              \
    X(GPUTOPK_INTERNAL, "internal")                                                                          \
    X(GPUTOPK_NO_MEMORY, "no_memory")                                                                        \
    X(GPUTOPK_DEVICE_ERROR, "device_error")                                                                  \
    X(GPUTOPK_CANNOT_CONNECT, "cannot_connect")                                                              \
    X(GPUTOPK_CONNECTION_LOST, "connection_lost")                                                            \
    X(GPUTOPK_TIMED_OUT, "timed_out")                                                                        \
    X(GPUTOPK_NOT_FOUND, "not_found")                                                                        \
    X(GPUTOPK_ALREADY_EXISTS, "already_exists")                                                              \
    X(GPUTOPK_PERMISSION_DENIED, "permission_denied")                                                        \
    X(GPUTOPK_RESOURCE_EXHAUSTED, "resource_exhausted")

#define GPUTOPK_STATUS_CONSTANT(constant, name) constant,
typedef enum gputopk_status { GPUTOPK_STATUSES(GPUTOPK_STATUS_CONSTANT) } gputopk_status;
#undef GPUTOPK_STATUS_CONSTANT

typedef enum gputopk_dtype {
    GPUTOPK_DTYPE_NONE,
    GPUTOPK_FLOAT16,
    GPUTOPK_BFLOAT16,
    GPUTOPK_FLOAT32,
    GPUTOPK_FLOAT64,
    GPUTOPK_FLOAT8_E4M3FN,
    GPUTOPK_FLOAT8_E5M2,
    GPUTOPK_INT8,
    GPUTOPK_INT16,
    GPUTOPK_INT32,
    GPUTOPK_INT64,
    GPUTOPK_UINT8,
    GPUTOPK_UINT16,
    GPUTOPK_UINT32,
    GPUTOPK_UINT64
} gputopk_dtype;

/* Which of the elements tied at the boundary win. The default prefers the smaller index, unless the
 * determinism is GPUTOPK_NOT_GUARANTEED. */
typedef enum gputopk_tie_break {
    GPUTOPK_TIE_BREAK_DEFAULT,
    GPUTOPK_PREFER_SMALLER_INDEX,
    GPUTOPK_PREFER_LARGER_INDEX,
    GPUTOPK_TIE_BREAK_UNSPECIFIED
} gputopk_tie_break;

/* How repeatable the set of winners must be. */
typedef enum gputopk_determinism {
    GPUTOPK_GPU_TO_GPU,
    GPUTOPK_RUN_TO_RUN,
    GPUTOPK_NOT_GUARANTEED
} gputopk_determinism;

/* How the winners are arranged. */
typedef enum gputopk_ordering {
    GPUTOPK_STABLE_SORTED, /* best first, equal values by rising index */
    GPUTOPK_RANKED,        /* best first, equal values as the tie-break prefers them */
    GPUTOPK_SORTED,        /* best first */
    GPUTOPK_UNSORTED,
    GPUTOPK_BY_INDEX
} gputopk_ordering;

typedef enum gputopk_nan {
    GPUTOPK_NAN_GREATEST, /* every NaN ties with every other, above +inf */
    GPUTOPK_NAN_OMIT,     /* a NaN cannot win */
    GPUTOPK_NAN_RAISE,    /* a NaN within a row's window and mask is an error */
    GPUTOPK_NAN_LAST      /* NaNs tie below every number in either direction, and pass no threshold */
} gputopk_nan;

/* The values that pad a row with too few winners. */
typedef enum gputopk_pad {
    GPUTOPK_PAD_ZERO, /* zero bits, to which a softmax gives weight */
    GPUTOPK_PAD_WORST /* -inf or the dtype's least value; where the smallest win, +inf or its greatest */
} gputopk_pad;

typedef enum gputopk_backend {
    GPUTOPK_BACKEND_AUTO,
    GPUTOPK_BACKEND_GPU,
    GPUTOPK_BACKEND_CPU
} gputopk_backend;

/* How a collection scores a query against its vectors. */
typedef enum gputopk_metric {
    GPUTOPK_METRIC_NONE,
    GPUTOPK_DOT,
    GPUTOPK_COSINE,
    GPUTOPK_L2 /* the squared distance, of which the smallest wins */
} gputopk_metric;

/* A number that no conversion has rounded. */
typedef struct gputopk_number {
    uint32_t dtype; /* GPUTOPK_FLOAT64, GPUTOPK_INT64 or GPUTOPK_UINT64; GPUTOPK_DTYPE_NONE for no number */
    union {
        double f64;
        int64_t i64;
        uint64_t u64;
    } as;
} gputopk_number;

/* Bytes in one element, or 0 if `dtype` is not a type. */
static inline size_t gputopk_dtype_size(uint32_t dtype)
{
    switch (dtype) {
    case GPUTOPK_FLOAT8_E4M3FN:
    case GPUTOPK_FLOAT8_E5M2:
    case GPUTOPK_INT8:
    case GPUTOPK_UINT8:
        return 1;
    case GPUTOPK_FLOAT16:
    case GPUTOPK_BFLOAT16:
    case GPUTOPK_INT16:
    case GPUTOPK_UINT16:
        return 2;
    case GPUTOPK_FLOAT32:
    case GPUTOPK_INT32:
    case GPUTOPK_UINT32:
        return 4;
    case GPUTOPK_FLOAT64:
    case GPUTOPK_INT64:
    case GPUTOPK_UINT64:
        return 8;
    default:
        return 0;
    }
}

/* A status as it is spelt on the wire, such as "too_large". */
static inline const char *gputopk_status_name(gputopk_status status)
{
#define GPUTOPK_STATUS_NAME(constant, name) name,
    static const char *const names[] = {GPUTOPK_STATUSES(GPUTOPK_STATUS_NAME)};
#undef GPUTOPK_STATUS_NAME
    return (size_t)status < sizeof names / sizeof names[0] ? names[status] : "unknown";
}

#endif
