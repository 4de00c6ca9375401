/* libgputopk: the C client of gpu-topkd.
 *
 *     gputopk_client *client;
 *     gputopk_result *top;
 *     if (gputopk_connect(NULL, &client) ||
 *         gputopk_topk(client, scores, GPUTOPK_FLOAT32, rows, n, k, NULL, &top))
 *         puts(gputopk_last_error());
 *
 * Sampling is in <gputopk/sample.h>, and vector search in <gputopk/collections.h>.
 *
 * Every call that can fail returns a status, sets the handle that it was to make to NULL, and leaves a
 * message in gputopk_last_error(). The library starts no thread, and never prints, exits or raises SIGPIPE.
 *
 * A client is used by one thread at a time, and by the process that made it; a forked child may only close
 * it. Separate clients share nothing. Results and values outlive their client, and may go to any thread.
 *
 * Structs gain fields at their end. Those that the caller fills go to the library with their size, which the
 * inline functions here supply; from another language, call the `_sized` function. */
#ifndef GPUTOPK_CLIENT_H
#define GPUTOPK_CLIENT_H

#include <gputopk/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "1.2.0". */
GPUTOPK_API const char *gputopk_version(void);

/* Why this thread's last failing call failed, as "status: cause". The text lasts until its next call. */
GPUTOPK_API const char *gputopk_last_error(void);

/* ---- Connections ---- */

typedef struct gputopk_client gputopk_client;

/* Zero the struct, then set what you need. NULL in its place means all defaults. */
typedef struct gputopk_config {
    /* unix:PATH or tcp:HOST:PORT. If NULL or empty: $GPU_TOPK_ADDRESS, or without that variable
     * $XDG_RUNTIME_DIR/gpu-topkd.sock and then /run/gpu-topkd/gpu-topkd.sock. */
    const char *address;
    /* If NULL or empty: $GPU_TOPK_TOKEN, if that is set. */
    const char *token;
    /* The longest that one call waits, retries included, before GPUTOPK_TIMED_OUT; 0 means no limit. */
    uint32_t timeout_ms;
    /* The longest that one attempt to connect and authenticate takes; 0 means 10 seconds. */
    uint32_t connect_timeout_ms;
    /* How often a call or a submitted request is tried again after GPUTOPK_CANNOT_CONNECT,
     * GPUTOPK_CONNECTION_LOST, GPUTOPK_OVERLOADED or GPUTOPK_UNAVAILABLE: first at once, then after pauses
     * that double from about 20 ms to 1 s. */
    uint32_t retries;
    /* Nonzero lets gputopk_submit() keep requests back until a call has to wait for the daemon, or until
     * gputopk_flush(). Many small requests then share one system call. */
    uint32_t coalesce;
    /* How many GPU allocations stay attached between calls; 0 means 64. The least recently used goes. */
    uint32_t max_device_regions;
    /* How long a wait for a reply polls before it sleeps, which trades a core for the time of a wake-up. With
     * 0 it polls only while a GPU reads the data in place, for up to 4 ms; 1 all but turns that off. */
    uint32_t spin_us;
} gputopk_config;

GPUTOPK_API gputopk_status gputopk_connect_sized(const gputopk_config *config, size_t config_size,
                                                 gputopk_client **client);

/* Connects and, if there is a token, authenticates. `config` and its strings are copied.
 *
 * When the connection breaks, the requests on it fail with GPUTOPK_CONNECTION_LOST. The client stays usable:
 * its next call connects again, and shared buffers keep their addresses and contents. */
static inline gputopk_status gputopk_connect(const gputopk_config *config, gputopk_client **client)
{
    return gputopk_connect_sized(config, sizeof *config, client);
}

/* Replaces the connection now, and attaches the shared buffers again. Requests in flight are lost. */
GPUTOPK_API gputopk_status gputopk_reconnect(gputopk_client *client);

/* Frees the client, its shared buffers and the requests not yet collected. It does not wait. NULL is fine. */
GPUTOPK_API void gputopk_close(gputopk_client *client);

/* The address that the client reached. The text belongs to the client. */
GPUTOPK_API const char *gputopk_address(const gputopk_client *client);

/* Changes the configuration's `timeout_ms` for later calls. */
GPUTOPK_API void gputopk_set_timeout(gputopk_client *client, uint32_t timeout_ms);

/* ---- Selection ---- */

/* Zero the struct, then set what you need. NULL in its place means all defaults: the largest elements, best
 * first, with ties going to the smaller index. Every array is aligned to its element. */
typedef struct gputopk_options {
    uint32_t smallest;     /* nonzero selects the smallest */
    uint32_t magnitude;    /* nonzero ranks by absolute value */
    uint32_t tie_break;    /* gputopk_tie_break */
    uint32_t determinism;  /* gputopk_determinism */
    uint32_t ordering;     /* gputopk_ordering */
    uint32_t nan;          /* gputopk_nan */
    uint32_t backend;      /* gputopk_backend */
    uint32_t timeout_ms;   /* the daemon answers GPUTOPK_DEADLINE_EXCEEDED if it cannot start by then */
    uint32_t indices_only; /* nonzero leaves the values out */
    uint32_t index_dtype;  /* of indices and counts: GPUTOPK_INT64 (or 0), or GPUTOPK_INT32 */

    /* The rows. */
    int64_t row_stride;     /* elements from one row to the next; 0 means n */
    const int64_t *offsets; /* packed rows: rows + 1 positions in `data`, from 0; the call's n is unused */
    const int64_t *starts;  /* each row's window; indices still count from the row's first element */
    const int64_t *lengths;
    const int64_t *ks; /* a k for each row; the call's k is unused */

    /* Which elements may win. */
    const uint32_t *mask;     /* (n + 31) / 32 words, lowest bit first, 1 = may win; not with `offsets` */
    const int64_t *ids;       /* n labels, or with `offsets` one for each element; -1 cannot win */
    uint32_t mask_per_row;    /* nonzero: `mask` holds those words for each row in turn */
    uint32_t ids_per_row;     /* nonzero: `ids` holds n labels for each row in turn */
    gputopk_number threshold; /* only elements that rank at least as well may win */

    /* The result. */
    uint32_t value_dtype; /* if set, values are float64(value) * value_scale, cast with saturation */
    double value_scale;   /* 0 means 1 */
    void *indices;        /* if set, the result's array of that name is written here */
    void *values;
    uint32_t logsumexp; /* nonzero adds each row's log(sum(exp(x))), over its window and mask */
    uint32_t pad;       /* gputopk_pad */
    uint32_t packed;    /* nonzero puts the rows' winners end to end; not with `indices` or `values` */

    /* For each row, which row of `mask` it uses, or -1 for none. In place of `mask_per_row`. */
    const int64_t *mask_rows;
} gputopk_options;

/* How a request's data reached the daemon. */
typedef enum gputopk_transport {
    GPUTOPK_TRANSPORT_INLINE,   /* through the socket */
    GPUTOPK_TRANSPORT_SHARED,   /* read in place, from a shared buffer */
    GPUTOPK_TRANSPORT_CUDA_IPC, /* read in place, from GPU memory */
    GPUTOPK_TRANSPORT_STAGED    /* GPU memory that could not be shared: copied to the host, then sent */
} gputopk_transport;

/* The winners: `rows` rows of `k` entries, a short row padded with index -1, id -1 and the value that `pad`
 * names; or with `packed`, each row's `counts` entries in turn. Only the library makes one. Its arrays are
 * aligned, and last as long as it does. */
typedef struct gputopk_result {
    int64_t rows;
    int64_t k;            /* the greatest k that was asked for, or the longest row if that is less */
    const void *indices;  /* of `index_dtype`; the options' `indices` if that was set */
    const void *values;   /* of `dtype`; the options' `values` if that was set; NULL with `indices_only` */
    const int64_t *ids;   /* NULL unless the options had `ids` */
    const void *counts;   /* of `index_dtype`: the winners in each row */
    uint32_t dtype;       /* gputopk_dtype */
    uint32_t index_dtype; /* GPUTOPK_INT64 or GPUTOPK_INT32 */
    uint32_t backend;     /* GPUTOPK_BACKEND_GPU or GPUTOPK_BACKEND_CPU: what ran it */
    uint32_t transport;   /* gputopk_transport */

    const float *logsumexp; /* one for each row; NULL unless the options asked for it */
    const float *logprobs;  /* one for each row, from gputopk_sample() alone */
} gputopk_result;

/* NULL is fine. */
GPUTOPK_API void gputopk_result_free(gputopk_result *result);

GPUTOPK_API gputopk_status gputopk_topk_sized(gputopk_client *client, const void *data, gputopk_dtype dtype,
                                              int64_t rows, int64_t n, int64_t k,
                                              const gputopk_options *options, size_t options_size,
                                              gputopk_result **result);

/* Selects the best k of each of `rows` rows of n elements, and waits for the answer. The caller frees
 * `*result`; `result` may be NULL where the options' arrays are all that is wanted.
 *
 * Any array, in or out, may lie in ordinary memory, in a shared buffer or on a GPU; the library finds out
 * which. Ordinary memory goes to the socket with no copy. The caller finishes its own GPU work on an array
 * first. After GPUTOPK_TIMED_OUT or GPUTOPK_CONNECTION_LOST, a daemon that is still running may yet write
 * outputs that lie in a shared buffer or on a GPU. */
static inline gputopk_status gputopk_topk(gputopk_client *client, const void *data, gputopk_dtype dtype,
                                          int64_t rows, int64_t n, int64_t k, const gputopk_options *options,
                                          gputopk_result **result)
{
    return gputopk_topk_sized(client, data, dtype, rows, n, k, options, sizeof *options, result);
}

GPUTOPK_API gputopk_status gputopk_submit_sized(gputopk_client *client, const void *data, gputopk_dtype dtype,
                                                int64_t rows, int64_t n, int64_t k,
                                                const gputopk_options *options, size_t options_size,
                                                uint64_t tag);

/* Sends what gputopk_topk() would, without waiting for the answer. While the socket is full it takes in
 * replies, so any number of requests may be submitted before the first is collected.
 *
 * After GPUTOPK_OK, gputopk_collect() reports the request exactly once, under `tag`, and its arrays are
 * borrowed until then; `options` itself is copied. After a failure there is nothing to collect. */
static inline gputopk_status gputopk_submit(gputopk_client *client, const void *data, gputopk_dtype dtype,
                                            int64_t rows, int64_t n, int64_t k,
                                            const gputopk_options *options, uint64_t tag)
{
    return gputopk_submit_sized(client, data, dtype, rows, n, k, options, sizeof *options, tag);
}

/* Waits for whichever submitted request ends first, and returns its status, tag and result. `tag` and
 * `result` may be NULL. GPUTOPK_TIMED_OUT alone belongs to no request: all stay pending, and `*tag` is
 * untouched. It is GPUTOPK_INVALID_ARGUMENT to collect with nothing pending. */
GPUTOPK_API gputopk_status gputopk_collect(gputopk_client *client, uint64_t *tag, gputopk_result **result);

/* The requests submitted and not yet collected. */
GPUTOPK_API size_t gputopk_pending(const gputopk_client *client);

/* Sends the requests that `coalesce` has kept back. Their failures are reported by gputopk_collect(). */
GPUTOPK_API gputopk_status gputopk_flush(gputopk_client *client);

/* ---- Memory that the daemon reads and writes in place ---- */

/* Allocates a shared buffer: zeroed, page-aligned, all in memory at once, and for this client's calls. Arrays
 * anywhere inside it do not travel through the socket. Over TCP it still works, as ordinary memory. */
GPUTOPK_API gputopk_status gputopk_buffer_alloc(gputopk_client *client, size_t size, void **buffer);

/* Frees a shared buffer, unless a pending request uses it. It is gone after GPUTOPK_TIMED_OUT too. NULL is
 * fine. */
GPUTOPK_API gputopk_status gputopk_buffer_free(gputopk_client *client, void *buffer);

/* Makes the daemon let go of the GPU allocation that holds `pointer`, unless a pending request uses it. Call
 * it before cudaFree(). An allocation that is not attached is fine. On a connection that is ending, it waits
 * for the end. */
GPUTOPK_API gputopk_status gputopk_device_detach(gputopk_client *client, const void *pointer);

/* ---- Asking about the daemon ---- */

/* A node of a tree that is shaped like JSON. The functions that read one take NULL as a nil, so that lookups
 * can be chained; what they return lasts as long as the root. */
typedef struct gputopk_value gputopk_value;

typedef enum gputopk_kind {
    GPUTOPK_KIND_NIL,
    GPUTOPK_KIND_BOOLEAN,
    GPUTOPK_KIND_NUMBER,
    GPUTOPK_KIND_TEXT,
    GPUTOPK_KIND_BYTES,
    GPUTOPK_KIND_LIST,
    GPUTOPK_KIND_MAP
} gputopk_kind;

GPUTOPK_API gputopk_status gputopk_ping(gputopk_client *client);

/* The daemon's version, backends, devices and limits, as a map that the caller frees. */
GPUTOPK_API gputopk_status gputopk_info(gputopk_client *client, gputopk_value **info);

/* The daemon's counters, as a map that the caller frees. */
GPUTOPK_API gputopk_status gputopk_stats(gputopk_client *client, gputopk_value **stats);

/* Frees a root and all below it. NULL is fine. */
GPUTOPK_API void gputopk_value_free(gputopk_value *root);

GPUTOPK_API gputopk_kind gputopk_value_kind(const gputopk_value *value);

/* The entries in a list or map, the bytes in text or bytes, else 0. */
GPUTOPK_API size_t gputopk_value_size(const gputopk_value *value);

/* Entry `index` of a list or map, else NULL. */
GPUTOPK_API const gputopk_value *gputopk_value_at(const gputopk_value *value, size_t index);

/* The name of entry `index` of a map, else NULL. */
GPUTOPK_API const char *gputopk_value_key(const gputopk_value *value, size_t index);

/* The entry of a map that has this name, else NULL. */
GPUTOPK_API const gputopk_value *gputopk_value_get(const gputopk_value *value, const char *key);

/* Text or bytes with a zero byte after them, else NULL. They are the daemon's, so escape them for output. */
GPUTOPK_API const char *gputopk_value_text(const gputopk_value *value);

/* A number, or 0 or 1 for a boolean, else no number. An integer is GPUTOPK_INT64 if it fits. */
GPUTOPK_API gputopk_number gputopk_value_number(const gputopk_value *value);

#ifdef __cplusplus
}
#endif

#endif
