/* libgputopk: vectors that stay in the daemon, and exact search of them. What <gputopk/client.h> says at its
 * top holds here too.
 *
 * Each call has a twin, gputopk_submit_NAME(), which takes a tag in place of the result and does not wait.
 * gputopk_collect() then reports it, as after gputopk_submit(). Its arrays and its attributes' names are
 * borrowed until then. The collection's name and the struct itself are copied.
 *
 * Every result is a gputopk_result that the caller frees, and `result` may always be NULL. Read these through
 * the functions at the end of this header, whose pointers last as long as the result.
 *
 * A write is create, drop, upsert or delete. After GPUTOPK_CONNECTION_LOST or GPUTOPK_TIMED_OUT it may or may
 * not have taken effect, so the configuration's `retries` never repeat it then. Nor do they repeat a
 * submitted write, which would take effect after the requests that followed it. */
#ifndef GPUTOPK_COLLECTIONS_H
#define GPUTOPK_COLLECTIONS_H

#include <gputopk/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Collections ---- */

/* Zero the struct, then set what you need. A name, of a collection or an attribute, is 1 to 64 of A-Z, a-z,
 * 0-9, _ and -. */
typedef struct gputopk_collection_settings {
    int64_t dimension; /* 1 to 16384 */
    uint32_t metric;   /* gputopk_metric; required */
    uint32_t dtype;    /* what is stored: GPUTOPK_FLOAT32 (or 0), GPUTOPK_FLOAT16 or GPUTOPK_BFLOAT16 */
    const char *const *attributes; /* the names of the integers that go with each vector */
    int64_t attribute_count;       /* up to 16 */
} gputopk_collection_settings;

GPUTOPK_API gputopk_status gputopk_create_sized(gputopk_client *client, const char *collection,
                                                const gputopk_collection_settings *settings,
                                                size_t settings_size, gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_create_sized(gputopk_client *client, const char *collection,
                                                       const gputopk_collection_settings *settings,
                                                       size_t settings_size, uint64_t tag);

/* Makes a collection, unless it exists with the same settings; with others it is GPUTOPK_ALREADY_EXISTS. The
 * result's value is its description. */
static inline gputopk_status gputopk_create(gputopk_client *client, const char *collection,
                                            const gputopk_collection_settings *settings,
                                            gputopk_result **result)
{
    return gputopk_create_sized(client, collection, settings, sizeof *settings, result);
}

static inline gputopk_status gputopk_submit_create(gputopk_client *client, const char *collection,
                                                   const gputopk_collection_settings *settings, uint64_t tag)
{
    return gputopk_submit_create_sized(client, collection, settings, sizeof *settings, tag);
}

/* Removes a collection and its vectors. The result's value is a boolean: whether there was one. */
GPUTOPK_API gputopk_status gputopk_drop(gputopk_client *client, const char *collection,
                                        gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_drop(gputopk_client *client, const char *collection, uint64_t tag);

/* The result's value is a list of every collection's description, by name. */
GPUTOPK_API gputopk_status gputopk_collections(gputopk_client *client, gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_collections(gputopk_client *client, uint64_t tag);

/* ---- Vectors ---- */

/* This struct never grows. */
typedef struct gputopk_attribute {
    const char *name;
    const int64_t *values; /* one for each vector */
} gputopk_attribute;

/* What an upsert takes and a fetch gives. Zero the struct, then set what you need. */
typedef struct gputopk_vectors {
    int64_t count;
    int64_t dimension;                   /* 0 from a fetch that found nothing */
    const int64_t *ids;                  /* 0 or more; where one comes twice, the last wins */
    const void *data;                    /* `count` rows of `dimension` elements, end to end */
    const gputopk_attribute *attributes; /* all that the collection declares */
    uint32_t attribute_count;
    uint32_t dtype; /* of `data`: float16, bfloat16, float32 or float64 */
} gputopk_vectors;

GPUTOPK_API gputopk_status gputopk_upsert_sized(gputopk_client *client, const char *collection,
                                                const gputopk_vectors *vectors, size_t vectors_size,
                                                gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_upsert_sized(gputopk_client *client, const char *collection,
                                                       const gputopk_vectors *vectors, size_t vectors_size,
                                                       uint64_t tag);

/* Stores vectors, replacing those that have the same ids. The result has a version and a count.
 *
 * It is all or nothing if it fits in one request, of the daemon's `max_request_size`; `data` in a shared
 * buffer is read in place, and does not count. A larger one is sent in parts, each a write with its own
 * version and timeout. If a part fails, those before it stay, and the message says which rows they hold. */
static inline gputopk_status gputopk_upsert(gputopk_client *client, const char *collection,
                                            const gputopk_vectors *vectors, gputopk_result **result)
{
    return gputopk_upsert_sized(client, collection, vectors, sizeof *vectors, result);
}

/* Always one request, and so all or nothing. */
static inline gputopk_status gputopk_submit_upsert(gputopk_client *client, const char *collection,
                                                   const gputopk_vectors *vectors, uint64_t tag)
{
    return gputopk_submit_upsert_sized(client, collection, vectors, sizeof *vectors, tag);
}

/* Removes those of the vectors that exist. The result has a version, a count and the number deleted. The
 * blocking call goes in parts where an upsert would. */
GPUTOPK_API gputopk_status gputopk_delete(gputopk_client *client, const char *collection, const int64_t *ids,
                                          int64_t count, gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_delete(gputopk_client *client, const char *collection,
                                                 const int64_t *ids, int64_t count, uint64_t tag);

/* Gets those of the vectors that exist, in the order asked. The result has vectors and a version. */
GPUTOPK_API gputopk_status gputopk_fetch(gputopk_client *client, const char *collection, const int64_t *ids,
                                         int64_t count, gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_fetch(gputopk_client *client, const char *collection,
                                                const int64_t *ids, int64_t count, uint64_t tag);

/* The same for the first `limit` vectors by rising id above `after`, which is -1 for the first page. */
GPUTOPK_API gputopk_status gputopk_fetch_page(gputopk_client *client, const char *collection, int64_t after,
                                              int64_t limit, gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_fetch_page(gputopk_client *client, const char *collection,
                                                     int64_t after, int64_t limit, uint64_t tag);

/* ---- Search ---- */

/* Holds for a vector whose attribute is among `values`, or, if that is NULL, from `min` to `max` inclusive.
 * It and `values` lie in host memory. This struct never grows. */
typedef struct gputopk_condition {
    const char *attribute;
    int64_t min;
    int64_t max;
    const int64_t *values;
    int64_t value_count;
} gputopk_condition;

/* Zero the struct, then set what you need. NULL in its place means all defaults. */
typedef struct gputopk_search_options {
    uint32_t tie_break;  /* gputopk_tie_break; a vector's index is its id */
    uint32_t backend;    /* gputopk_backend */
    uint32_t timeout_ms; /* the daemon answers GPUTOPK_DEADLINE_EXCEEDED if it cannot start by then */

    /* Which vectors may win. */
    uint32_t where_count;
    const gputopk_condition *where; /* all must hold; at most one for each attribute */
    gputopk_number threshold;       /* only scores at least as good */
    const int64_t *allow;           /* only these ids. NULL allows all, so an empty list needs an address */
    int64_t allow_count;
    const int64_t *exclude; /* not these ids */
    int64_t exclude_count;
    const int64_t *exclude_offsets; /* if set, queries + 1 positions from 0 to `exclude_count`, which cut
                                       `exclude` into a list for each query */

    /* Optional: where to write the matches' arrays, with room for queries * k entries each. In a shared
     * buffer they do not cross the socket. */
    int64_t *ids;
    float *scores;
} gputopk_search_options;

/* The winners: `queries` rows of `k` entries, best first. A short row is padded with id -1 and the worst
 * score. Only the library makes one. */
typedef struct gputopk_matches {
    int64_t queries;
    int64_t k; /* the k that was asked for, or the collection's count if that is less */
    const int64_t *ids;
    const float *scores;
    const int64_t *counts; /* the winners in each row */
    uint32_t backend;      /* GPUTOPK_BACKEND_GPU or GPUTOPK_BACKEND_CPU: what ran it */
    uint32_t transport;    /* gputopk_transport, of the queries */
} gputopk_matches;

GPUTOPK_API gputopk_status gputopk_search_sized(gputopk_client *client, const char *collection,
                                                const void *queries, gputopk_dtype dtype, int64_t count,
                                                int64_t dimension, int64_t k,
                                                const gputopk_search_options *options, size_t options_size,
                                                gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_search_sized(gputopk_client *client, const char *collection,
                                                       const void *queries, gputopk_dtype dtype,
                                                       int64_t count, int64_t dimension, int64_t k,
                                                       const gputopk_search_options *options,
                                                       size_t options_size, uint64_t tag);

/* Finds the best k vectors for each of `count` queries, which lie end to end. Queries in a shared buffer are
 * read in place, and those on a GPU are copied through the host. The result has matches and a version. */
static inline gputopk_status gputopk_search(gputopk_client *client, const char *collection,
                                            const void *queries, gputopk_dtype dtype, int64_t count,
                                            int64_t dimension, int64_t k,
                                            const gputopk_search_options *options, gputopk_result **result)
{
    return gputopk_search_sized(client, collection, queries, dtype, count, dimension, k, options,
                                sizeof *options, result);
}

static inline gputopk_status gputopk_submit_search(gputopk_client *client, const char *collection,
                                                   const void *queries, gputopk_dtype dtype, int64_t count,
                                                   int64_t dimension, int64_t k,
                                                   const gputopk_search_options *options, uint64_t tag)
{
    return gputopk_submit_search_sized(client, collection, queries, dtype, count, dimension, k, options,
                                       sizeof *options, tag);
}

/* ---- Reading results ----
 *
 * Each gives NULL, or -1, for a result that has no such part, and for NULL. */

GPUTOPK_API const gputopk_matches *gputopk_result_matches(const gputopk_result *result);
GPUTOPK_API const gputopk_vectors *gputopk_result_vectors(const gputopk_result *result);
GPUTOPK_API const gputopk_value *gputopk_result_value(const gputopk_result *result);

/* The collection's version that a search or fetch saw, or that a write made. */
GPUTOPK_API int64_t gputopk_result_version(const gputopk_result *result);

/* The vectors in the collection after a write, and those that a delete removed. */
GPUTOPK_API int64_t gputopk_result_count(const gputopk_result *result);
GPUTOPK_API int64_t gputopk_result_deleted(const gputopk_result *result);

#ifdef __cplusplus
}
#endif

#endif
