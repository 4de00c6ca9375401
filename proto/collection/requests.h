/* The requests of the methods on collections, and their replies.
 *
 * A request is first decoded, which checks all that the message alone can show, and then fitted to the
 * settings of its collection. Nothing here allocates, and any thread may call it. A function that returns
 * false has filled in its `failure`. */
#ifndef PROTO_COLLECTION_REQUESTS_H
#define PROTO_COLLECTION_REQUESTS_H

#include "proto/collection/settings.h"
#include "proto/reference.h"
#include "proto/reply.h"

/* What a decoded upsert, delete, fetch or search points to lies in its workspace, of this size, or in the
 * message's diverted payloads. */
size_t collection_workspace_size(const struct message *message);
bool collection_is_slow_to_decode(const struct message *message);

struct integers {
    const int64_t *items;
    size_t count;
};

enum vectors_form { VECTORS_BYTES, VECTORS_PLAIN_ROW, VECTORS_PLAIN_ROWS };

/* The field `vectors` or `queries`. */
struct vectors {
    const char *name;
    const void *data; /* for a reference, NULL until it is bound */
    struct reference reference;
    uint32_t dtype;
    enum vectors_form form;
    uint64_t size;       /* in bytes */
    uint64_t row_length; /* of plain ones */
    int64_t count;       /* once fitted */
};

bool vectors_bind(struct vectors *vectors, const struct region_view *region, struct failure *failure);

/* Fails for a row that is no fit vector under the metric, once it has been rounded to the dtype. */
gputopk_status vectors_refuse_row(const char *name, int64_t row, uint32_t metric, uint32_t dtype,
                                  struct failure *failure);

/* ---- create and drop, which take a time that does not depend on the message's size ---- */

bool create_decode(const struct message *message, struct collection_settings *settings,
                   struct failure *failure);
bool drop_decode(const struct message *message, struct collection_name *name, struct failure *failure);

/* ---- upsert and delete ---- */

struct named_column {
    struct collection_name name;
    struct integers values;
};

struct write_request {
    struct collection_name collection;
    uint32_t given_count;
    struct integers ids;
    struct vectors vectors;
    struct named_column given[COLLECTION_MAX_ATTRIBUTES];
    const int64_t *attributes[COLLECTION_MAX_ATTRIBUTES]; /* once fitted, in the order of the settings */
};

bool upsert_decode(const struct message *message, void *workspace, struct write_request *request,
                   struct failure *failure);
bool upsert_fit(struct write_request *request, const struct collection_settings *settings,
                struct failure *failure);
bool delete_decode(const struct message *message, void *workspace, struct write_request *request,
                   struct failure *failure);

/* ---- fetch ---- */

struct fetch_request {
    struct collection_name collection;
    bool is_page;
    struct integers ids;
    uint64_t limit;
    int64_t after;
};

/* Rows that were fetched, with room for `capacity`. */
struct fetched {
    int64_t *columns; /* `capacity` ids, then as many values of each attribute */
    void *vectors;
    void *reply_room;
    int64_t capacity;
    int64_t count;
    uint64_t version;
};

bool fetch_decode(const struct message *message, void *workspace, struct fetch_request *request,
                  struct failure *failure);

/* Gives the memory that so many rows and their reply need, unless that reply would pass its limit. */
bool fetched_size(const struct collection_settings *settings, int64_t capacity, uint64_t max_reply_bytes,
                  size_t *size, struct failure *failure);
struct fetched fetched_place(const struct collection_settings *settings, int64_t capacity, void *memory);
gputopk_status fetched_reply(const struct fetched *fetched, const struct collection_settings *settings,
                             uint32_t id, struct reply *reply, struct failure *failure);

/* ---- search ---- */

/* Holds for a value from `min` to `max` that is also, unless `among` is empty, in that. */
struct condition {
    struct collection_name attribute; /* empty for the id */
    uint32_t column;                  /* once fitted: 0 for the id, and then the attributes */
    int64_t min;
    int64_t max;
    struct integers among;
};

/* The arrays of a search that may lie in a region. */
enum search_slot { SEARCH_QUERIES, SEARCH_OUT_IDS, SEARCH_OUT_SCORES, SEARCH_SLOTS };

/* Its lists rise, and hold no number twice. */
struct search_request {
    struct collection_name collection;
    uint32_t tie_break;
    uint32_t backend;
    uint32_t condition_count;
    float threshold; /* NaN if there is none */
    uint64_t k;
    uint64_t timeout_ms; /* as it was given; the daemon goes by the frame's summary */
    struct vectors queries;
    struct integers excluded;             /* for all queries */
    const struct integers *each_excluded; /* or, unless this is NULL, for each */
    size_t each_count;
    struct reference references[SEARCH_SLOTS];
    void *out[SEARCH_SLOTS]; /* once bound; NULL for an array that goes in the reply */
    struct condition conditions[COLLECTION_MAX_ATTRIBUTES + 1]; /* `where`, and `allow` */
};

bool search_decode(const struct message *message, void *workspace, struct search_request *request,
                   struct failure *failure);
bool search_bind(struct search_request *request, const struct region_view regions[SEARCH_SLOTS],
                 struct failure *failure);
bool search_fit(struct search_request *request, const struct collection_settings *settings,
                struct failure *failure);

/* The places that each query has in the result, among so many vectors. */
static inline int64_t search_width(const struct search_request *request, int64_t count)
{
    return request->k < (uint64_t)count ? (int64_t)request->k : count;
}

/* The result of a search: `width` places for each query. */
struct matches {
    int64_t *ids;
    int64_t *counts;
    float *scores;
    void *reply_room;
    size_t reply_text_size;
    int64_t query_count;
    int64_t width;
    uint64_t version;
    uint32_t backend;
    enum vectors_form form;
    bool sends_ids, sends_scores; /* or else they are written to a region */
};

/* Begins the matches of a fitted request among `count` vectors. Gives the memory that they and their reply
 * need, a multiple of PROTO_ALIGNMENT, unless that reply would pass its limit. */
bool matches_size(struct matches *matches, const struct search_request *request, int64_t count,
                  uint64_t max_reply_bytes, size_t *size, struct failure *failure);
void matches_place(struct matches *matches, void *memory);

/* The numbers that the reply encodes one by one. */
uint64_t matches_plain_numbers(const struct matches *matches);
gputopk_status matches_reply(const struct matches *matches, uint32_t id, struct reply *reply,
                             struct failure *failure);

#endif
