#include "tests/e2e/soak/collection.h"

#include "proto/names.h"
#include "tests/kernels/search/oracle.h"
#include "tests/support/oracle.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* There are fewer vectors than ids, so scores tie. */
enum { DIMENSION = 48, ID_COUNT = 3000, VECTOR_COUNT = 1021, GROUPS = 4, MAX_K = 200 };

/* A run of ids, which get the vectors and groups that follow from the stamp; or are deleted, if that is 0. */
struct write {
    int32_t first;
    int32_t count; /* 0 until its reply has come */
    int32_t stamp;
};

struct shared_collection {
    struct search_space space;
    float vectors[VECTOR_COUNT][DIMENSION];

    pthread_mutex_t lock;
    struct write *journal; /* the write that made version i + 1 */
    size_t capacity;
    size_t newest; /* version that a reply has named */
    size_t known;  /* the journal has no gap up to this version */
};

struct query {
    float vector[DIMENSION];
    int64_t k;
    int64_t group; /* or -1 for any */
};

struct match {
    int64_t id;
    float score;
    float rank; /* the smallest wins */
};

static const float *vector_of(const struct shared_collection *collection, int64_t id, int32_t stamp)
{
    return collection->vectors[(id * 31 + stamp) % VECTOR_COUNT];
}

static bool call_once(const struct daemon *daemon, const char *method, const char *params)
{
    struct peer peer;
    bool is_connected = peer_connect(&peer, daemon->unix_address);
    bool is_done = is_connected && peer_ask(&peer, method, params);
    if (!is_done) {
        fprintf(stderr, "%s: %s\n", method, peer.error);
    }
    if (is_connected) {
        peer_close(&peer);
    }
    return is_done;
}

struct shared_collection *collection_create(const struct daemon *daemon, uint64_t seed)
{
    struct rng rng = {seed};
    uint32_t metric = (const uint32_t[]){GPUTOPK_DOT, GPUTOPK_COSINE, GPUTOPK_L2}[seed % 3];
    char params[100];
    snprintf(params, sizeof params, "collection: soak, dimension: %d, metric: %s, attributes: [group]",
             DIMENSION, name_of(NAMES_METRIC, metric));
    if (!call_once(daemon, "create", params)) {
        return NULL;
    }
    struct shared_collection *collection = oracle_allocate(1, sizeof *collection);
    collection->space =
        (struct search_space){.dimension = DIMENSION, .metric = metric, .dtype = GPUTOPK_FLOAT32};
    pthread_mutex_init(&collection->lock, NULL);
    for (int i = 0; i < VECTOR_COUNT * DIMENSION; i++) {
        collection->vectors[i / DIMENSION][i % DIMENSION] = (float)rng_normal(&rng);
    }
    return collection;
}

bool collection_drop(struct shared_collection *collection, const struct daemon *daemon)
{
    free(collection->journal);
    free(collection);
    return call_once(daemon, "drop", "collection: soak");
}

/* ---- The journal ---- */

/* Is false if another write has had the version. */
static bool record(struct shared_collection *collection, size_t version, struct write write)
{
    pthread_mutex_lock(&collection->lock);
    if (version >= collection->capacity) {
        struct write *larger = oracle_allocate(2 * (int64_t)version + 1, sizeof write);
        for (size_t i = 0; i < collection->capacity; i++) {
            larger[i] = collection->journal[i];
        }
        free(collection->journal);
        collection->journal = larger;
        collection->capacity = 2 * version + 1;
    }
    bool is_new = version > 0 && collection->journal[version - 1].count == 0;
    if (is_new) {
        collection->journal[version - 1] = write;
        collection->newest = MAX(collection->newest, version);
        while (collection->journal[collection->known].count > 0) {
            collection->known++;
        }
    }
    pthread_mutex_unlock(&collection->lock);
    return is_new;
}

/* Gives each id's stamp at a version, unless a write that led to it has no reply yet. */
static bool recall(struct shared_collection *collection, size_t version, int32_t stamps[ID_COUNT])
{
    memset(stamps, -1, ID_COUNT * sizeof *stamps);
    pthread_mutex_lock(&collection->lock);
    bool is_known = version <= collection->known;
    for (size_t unset = ID_COUNT; is_known && unset > 0 && version > 0; version--) {
        struct write write = collection->journal[version - 1];
        for (int i = 0; i < write.count; i++) {
            int32_t *stamp = &stamps[(write.first + i) % ID_COUNT];
            unset -= *stamp < 0;
            *stamp = *stamp < 0 ? write.stamp : *stamp;
        }
    }
    pthread_mutex_unlock(&collection->lock);
    return is_known;
}

static bool blame(struct peer *peer, const char *fault)
{
    snprintf(peer->error, sizeof peer->error, "version %" PRIu64 ": %s",
             object_find(peer->result, "version").via.u64, fault);
    return false;
}

/* ---- Writing ---- */

bool collection_write(struct shared_collection *collection, struct peer *peer, struct rng *rng,
                      const char *backend)
{
    (void)backend;
    struct write write = {(int32_t)rng_between(rng, 0, ID_COUNT - 1),
                          1 + (int32_t)rng_size(rng, ID_COUNT - 1),
                          rng_one_in(rng, 4) ? 0 : (int32_t)rng_between(rng, 1, 1 << 30)};
    size_t count = (size_t)write.count;
    int64_t ids[ID_COUNT], groups[ID_COUNT];
    float(*vectors)[DIMENSION] = oracle_allocate(write.count, sizeof *vectors);
    for (int i = 0; i < write.count; i++) {
        ids[i] = (write.first + i) % ID_COUNT;
        groups[i] = (ids[i] + write.stamp) % GROUPS;
        memcpy(vectors[i], vector_of(collection, ids[i], write.stamp), sizeof *vectors);
    }
    struct params params = {0}, attributes = {0};
    params_text(&params, "collection", "soak");
    params_bytes(&params, "ids", ids, count * sizeof *ids);
    if (write.stamp) {
        params_text(&params, "dtype", "float32");
        params_bytes(&params, "vectors", vectors, count * sizeof *vectors);
        params_list(&attributes, "group", groups, count);
        params_map(&params, "attributes", &attributes);
    }
    bool is_done = peer_call(peer, write.stamp ? "upsert" : "delete", &params);
    params_free(&params);
    free(vectors);
    return is_done && (record(collection, object_find(peer->result, "version").via.u64, write) ||
                       blame(peer, "two writes were given it"));
}

/* ---- Searching ---- */

static bool send_query(struct peer *peer, struct rng *rng, const char *backend, struct query *query)
{
    for (int i = 0; i < DIMENSION; i++) {
        query->vector[i] = (float)rng_normal(rng);
    }
    query->k = 1 + rng_size(rng, MAX_K - 1);
    query->group = rng_one_in(rng, 2) ? -1 : rng_between(rng, 0, GROUPS - 1);
    struct params params = {0}, where = {0};
    params_parse(&params, "collection: soak, dtype: float32");
    params_bytes(&params, "queries", query->vector, sizeof query->vector);
    params_int(&params, "k", query->k);
    params_text(&params, "backend", backend);
    if (query->group >= 0) {
        params_int(&where, "group", query->group);
        params_map(&params, "where", &where);
    }
    bool is_sent = peer_send(peer, "search", &params);
    params_free(&params);
    return is_sent;
}

bool collection_send_search(struct shared_collection *collection, struct peer *peer, struct rng *rng,
                            const char *backend)
{
    (void)collection;
    return send_query(peer, rng, backend, &(struct query){0});
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : (int)(a->id - b->id);
}

static bool has_element(const struct peer *peer, const char *array, size_t index, const void *value,
                        size_t size)
{
    msgpack_object found = object_find(peer->result, array);
    return found.type == MSGPACK_OBJECT_BIN && (index + 1) * size <= found.via.bin.size &&
           memcmp(found.via.bin.ptr + index * size, value, size) == 0;
}

static bool is_answer(const struct shared_collection *collection, const struct query *query,
                      const int32_t stamps[ID_COUNT], const struct peer *peer)
{
    struct match matches[ID_COUNT];
    int64_t count = 0;
    for (int64_t id = 0; id < ID_COUNT; id++) {
        if (stamps[id] > 0 && (query->group < 0 || (id + stamps[id]) % GROUPS == query->group)) {
            float score =
                oracle_score(&collection->space, query->vector, vector_of(collection, id, stamps[id]));
            matches[count++] =
                (struct match){id, score, collection->space.metric == GPUTOPK_L2 ? score : -score};
        }
    }
    qsort(matches, (size_t)count, sizeof *matches, compare_matches);
    count = MIN(count, query->k);
    bool is_right = has_element(peer, "counts", 0, &count, sizeof count);
    for (size_t i = 0; i < (size_t)count; i++) {
        is_right &= has_element(peer, "ids", i, &matches[i].id, sizeof(int64_t)) &&
                    has_element(peer, "scores", i, &matches[i].score, sizeof(float));
    }
    return is_right;
}

bool collection_search(struct shared_collection *collection, struct peer *peer, struct rng *rng,
                       const char *backend)
{
    pthread_mutex_lock(&collection->lock);
    size_t acknowledged = collection->newest;
    pthread_mutex_unlock(&collection->lock);
    struct query query;
    if (!send_query(peer, rng, backend, &query) || !peer_receive(peer) || *peer->error) {
        return false;
    }
    size_t version = object_find(peer->result, "version").via.u64;
    if (version < acknowledged) {
        return blame(peer, "a later write had been acknowledged before the search was sent");
    }
    int32_t stamps[ID_COUNT];
    for (double start = clock_seconds(); !recall(collection, version, stamps);) {
        if (!keep_waiting(start)) {
            return blame(peer, "no write's reply named it, or one before it");
        }
    }
    return is_answer(collection, &query, stamps, peer) ||
           blame(peer, "the search's answer is not this version's");
}
