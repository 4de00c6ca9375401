/* Collections and search, against a real daemon; and against a script where it takes a daemon that goes
 * wrong. */
#include "tests/client/check.h"
#include "tests/client/mock.h"
#include "tests/e2e/daemon.h"

#include <gputopk/collections.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define IDS(...) ((const int64_t[]){__VA_ARGS__})

static struct daemon server;
static gputopk_client *client;

/* Against the query (1, 0), each scores its own id. */
enum { COUNT = 5, DIMENSION = 2 };
static const int64_t ids[COUNT] = {3, 1, 5, 2, 4};
static const int64_t years[COUNT] = {2003, 2001, 2005, 2002, -2004};
static const float data[COUNT][DIMENSION] = {{3, 1}, {1, 1}, {5, 1}, {2, 1}, {4, 1}};
static const float queries[][DIMENSION] = {{1, 0}, {0, 1}};

static const gputopk_collection_settings settings = {
    DIMENSION, GPUTOPK_DOT, .attributes = (const char *const[]){"year"}, .attribute_count = 1};
static const gputopk_attribute year = {"year", years};
static const gputopk_vectors vectors = {COUNT, DIMENSION, ids, data, &year, 1, GPUTOPK_FLOAT32};

static void start(const char *const *flags)
{
    cr_assert(daemon_start(&server, flags));
    client = connect_to(server.unix_address, (gputopk_config){0});
}

static void start_with_docs(void)
{
    start(NULL);
    CHECK_OK(gputopk_create(client, "docs", &settings, NULL));
    CHECK_OK(gputopk_upsert(client, "docs", &vectors, NULL));
}

static void finish(void)
{
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}

TestSuite(collections, .fini = finish);

static int64_t number_in(const gputopk_value *map, const char *key)
{
    return gputopk_value_number(gputopk_value_get(map, key)).as.i64;
}

Test(collections, a_pipeline_of_every_method_takes_effect_in_order)
{
    enum { CREATE, UPSERT, SEARCH, DELETE, FETCH, PAGE, LIST, DROP, CALLS };
    start(NULL);
    CHECK_OK(gputopk_submit_create(client, "docs", &settings, CREATE));
    CHECK_OK(gputopk_submit_upsert(client, "docs", &vectors, UPSERT));
    CHECK_OK(gputopk_submit_search(client, "docs", queries, GPUTOPK_FLOAT32, 2, DIMENSION, 2, NULL, SEARCH));
    CHECK_OK(gputopk_submit_delete(client, "docs", IDS(5, 99), 2, DELETE));
    CHECK_OK(gputopk_submit_fetch(client, "docs", IDS(4, 5, 1), 3, FETCH));
    CHECK_OK(gputopk_submit_fetch_page(client, "docs", 1, 2, PAGE));
    CHECK_OK(gputopk_submit_collections(client, LIST));
    CHECK_OK(gputopk_submit_drop(client, "docs", DROP));
    gputopk_result *results[CALLS];
    for (size_t i = 0; i < CALLS; i++) {
        uint64_t tag;
        gputopk_result *result;
        CHECK_OK(gputopk_collect(client, &tag, &result));
        results[tag] = result;
    }

    cr_assert(number_in(gputopk_result_value(results[CREATE]), "dimension") == DIMENSION);
    cr_assert(gputopk_result_version(results[UPSERT]) == 1 && gputopk_result_count(results[UPSERT]) == COUNT);
    cr_assert(gputopk_result_deleted(results[UPSERT]) == -1 && !gputopk_result_matches(results[UPSERT]));

    const gputopk_matches *matches = gputopk_result_matches(results[SEARCH]);
    cr_assert(matches->queries == 2 && matches->k == 2 && gputopk_result_version(results[SEARCH]) == 1);
    cr_assert_arr_eq(matches->ids, IDS(5, 4, 1, 2), sizeof(int64_t[4]));
    cr_assert_arr_eq(matches->scores, ((float[]){5, 4, 1, 1}), sizeof(float[4]));

    cr_assert(gputopk_result_deleted(results[DELETE]) == 1 && gputopk_result_count(results[DELETE]) == 4);
    const gputopk_vectors *fetched = gputopk_result_vectors(results[FETCH]);
    cr_assert(fetched->count == 2 && fetched->dimension == DIMENSION && fetched->dtype == GPUTOPK_FLOAT32);
    cr_assert_arr_eq(fetched->data, ((float[]){4, 1, 1, 1}), sizeof(float[4]));
    cr_assert_str_eq(fetched->attributes[0].name, "year");
    cr_assert_arr_eq(fetched->attributes[0].values, IDS(-2004, 2001), sizeof(int64_t[2]));
    cr_assert_arr_eq(gputopk_result_vectors(results[PAGE])->ids, IDS(2, 3), sizeof(int64_t[2]));

    cr_assert(number_in(gputopk_value_at(gputopk_result_value(results[LIST]), 0), "count") == 4);
    cr_assert(gputopk_value_number(gputopk_result_value(results[DROP])).as.i64 == 1);
    for (size_t i = 0; i < CALLS; i++) {
        gputopk_result_free(results[i]);
    }
}

Test(collections, each_option_of_a_search_reaches_the_daemon)
{
    start_with_docs();
    const gputopk_condition range = {"year", .min = INT64_MIN, .max = 2001};
    const gputopk_condition among = {"year", .values = IDS(2002, 2003, 7), .value_count = 3};
    const gputopk_condition nothing = {"year", .values = ids};
    const struct {
        gputopk_search_options options;
        int64_t ids[4];
    } cases[] = {
        {{.tie_break = GPUTOPK_PREFER_LARGER_INDEX, .backend = GPUTOPK_BACKEND_CPU, .timeout_ms = 60000},
         {5, 4, 5, 4}},
        {{.where = &range, .where_count = 1}, {4, 1, 1, 4}},
        {{.where = &among, .where_count = 1}, {3, 2, 2, 3}},
        {{.where = &nothing, .where_count = 1}, {-1, -1, -1, -1}},
        {{.threshold = {GPUTOPK_INT64, {.i64 = 5}}}, {5, -1, -1, -1}},
        {{.allow = IDS(3, 99), .allow_count = 2}, {3, -1, 3, -1}},
        {{.allow = ids}, {-1, -1, -1, -1}},
        {{.exclude = IDS(5, 1), .exclude_count = 2}, {4, 3, 2, 3}},
        {{.exclude = IDS(5, 1), .exclude_count = 2, .exclude_offsets = IDS(0, 0, 2)}, {5, 4, 2, 3}},
    };
    void *shared;
    CHECK_OK(gputopk_buffer_alloc(client, sizeof queries, &shared));
    memcpy(shared, queries, sizeof queries);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        gputopk_result *result;
        CHECK_OK(gputopk_search(client, "docs", i % 2 ? shared : (const void *)queries, GPUTOPK_FLOAT32, 2,
                                DIMENSION, 2, &cases[i].options, &result));
        const gputopk_matches *matches = gputopk_result_matches(result);
        cr_assert_arr_eq(matches->ids, cases[i].ids, sizeof cases[i].ids, "case %zu", i);
        cr_assert(matches->counts[0] == (cases[i].ids[0] >= 0) + (cases[i].ids[1] >= 0), "case %zu", i);
        cr_assert(matches->transport == (i % 2 ? GPUTOPK_TRANSPORT_SHARED : GPUTOPK_TRANSPORT_INLINE));
        gputopk_result_free(result);
    }
}

Test(collections, matches_are_written_where_the_caller_asks)
{
    enum { K = COUNT + 1, ENTRIES = 2 * K };
    struct outputs {
        int64_t ids[ENTRIES];
        float scores[ENTRIES];
    } ordinary = {0}, *shared = NULL;
    start_with_docs();
    CHECK_OK(gputopk_buffer_alloc(client, sizeof *shared, (void **)&shared));
    const gputopk_search_options cases[] = {{.ids = shared->ids, .scores = shared->scores},
                                            {.ids = ordinary.ids, .scores = shared->scores},
                                            {.ids = shared->ids},
                                            {.scores = ordinary.scores}};
    for (const gputopk_search_options *options = cases; options < cases + 4; options++) {
        memset(shared, 0, sizeof *shared);
        memset(&ordinary, 0, sizeof ordinary);
        gputopk_result *result;
        CHECK_OK(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 2, DIMENSION, K, options, &result));
        const gputopk_matches *matches = gputopk_result_matches(result);
        cr_assert((!options->ids || matches->ids == options->ids) &&
                  (!options->scores || matches->scores == options->scores));
        cr_assert_arr_eq(matches->ids, IDS(5, 4, 3, 2, 1, 1, 2, 3, 4, 5), sizeof(int64_t[2][COUNT]));
        cr_assert(matches->k == COUNT && matches->scores[1] == 4 && matches->scores[2 * COUNT - 1] == 1);
        gputopk_result_free(result);
    }
    const gputopk_search_options overlapping = {.ids = shared->ids, .scores = (float *)shared->ids};
    cr_assert_eq(
        gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 2, DIMENSION, K, &overlapping, NULL),
        GPUTOPK_INVALID_ARGUMENT);
    cr_assert(strstr(gputopk_last_error(), "out.scores: must not overlap out.ids"));

    /* The daemon takes this for two queries. */
    cr_assert_eq(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 1, 4, K, cases, NULL),
                 GPUTOPK_INVALID_ARGUMENT);
    cr_assert(strstr(gputopk_last_error(), "out.ids: must have room for 80 bytes, got 48"));
}

Test(collections, nothing_is_a_valid_amount)
{
    start_with_docs();
    gputopk_result *result;
    const gputopk_vectors none = {.attributes = &(gputopk_attribute){"year", NULL}, 1, GPUTOPK_FLOAT32};
    CHECK_OK(gputopk_upsert(client, "docs", &none, NULL));
    CHECK_OK(gputopk_delete(client, "docs", NULL, 0, NULL));
    CHECK_OK(gputopk_fetch(client, "docs", NULL, 0, &result));
    cr_assert(gputopk_result_vectors(result)->count == 0 && gputopk_result_version(result) == 3);
    gputopk_result_free(result);
    CHECK_OK(gputopk_search(client, "docs", NULL, GPUTOPK_FLOAT32, 0, DIMENSION, 1, NULL, NULL));
    CHECK_OK(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 2, DIMENSION, 0, NULL, NULL));
}

Test(collections, mistakes_are_named)
{
    start_with_docs();
    const gputopk_status invalid = GPUTOPK_INVALID_ARGUMENT;
    CHECK_FAILS(gputopk_drop(client, NULL, NULL), invalid, "collection: must not be NULL");
    CHECK_FAILS(gputopk_drop(client, "../docs", NULL), invalid, "collection: a name must be");
    CHECK_FAILS(gputopk_create(client, "new", NULL, NULL), invalid, "required");
    CHECK_FAILS(
        gputopk_create(client, "docs", &(gputopk_collection_settings){3, .metric = GPUTOPK_DOT}, NULL),
        GPUTOPK_ALREADY_EXISTS, "docs");
    CHECK_FAILS(gputopk_fetch(client, "other", ids, 1, NULL), GPUTOPK_NOT_FOUND, "other");
    CHECK_FAILS(gputopk_fetch_page(client, "docs", -1, -1, NULL), invalid, "limit: must be 0 or more");
    CHECK_FAILS(gputopk_delete(client, "docs", NULL, 1, NULL), invalid, "ids: must not be NULL");
    CHECK_FAILS(gputopk_upsert(client, "docs", NULL, NULL), invalid, "vectors: must not be NULL");
    CHECK_FAILS(gputopk_upsert(NULL, "docs", &vectors, NULL), invalid, "client: must not be NULL");
    CHECK_FAILS(
        gputopk_upsert(client, "docs", &(gputopk_vectors){2, 4, ids, data, &year, 1, GPUTOPK_FLOAT32}, NULL),
        invalid, "");
    CHECK_FAILS(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 1, 4, 1, NULL, NULL), invalid,
                "dimension: must be the collection's");
    const gputopk_search_options options = {
        .exclude = ids, .exclude_count = 3, .exclude_offsets = IDS(0, 1, 2)};
    CHECK_FAILS(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 2, 2, 1, &options, NULL), invalid,
                "exclude_offsets: must end at exclude_count (3)");
}

Test(collections, the_longest_names_fit_in_every_request)
{
    enum { ATTRIBUTES = 16, NAME = 64 };
    start(NULL);
    char texts[ATTRIBUTES][NAME + 1] = {{0}};
    const char *names[ATTRIBUTES];
    gputopk_attribute attributes[ATTRIBUTES];
    gputopk_condition conditions[ATTRIBUTES];
    for (int i = 0; i < ATTRIBUTES; i++) {
        names[i] = memset(texts[i], 'a' + i, NAME);
        attributes[i] = (gputopk_attribute){names[i], years};
        conditions[i] = (gputopk_condition){names[i], .min = INT64_MIN, .max = INT64_MAX};
    }
    CHECK_OK(gputopk_create(
        client, names[0],
        &(gputopk_collection_settings){DIMENSION, GPUTOPK_L2, GPUTOPK_BFLOAT16, names, ATTRIBUTES}, NULL));
    CHECK_OK(gputopk_upsert(
        client, names[0],
        &(gputopk_vectors){COUNT, DIMENSION, ids, data, attributes, ATTRIBUTES, GPUTOPK_FLOAT32}, NULL));
    gputopk_result *result;
    CHECK_OK(gputopk_search(client, names[0], queries, GPUTOPK_FLOAT32, 1, DIMENSION, 9,
                            &(gputopk_search_options){.where = conditions, .where_count = ATTRIBUTES},
                            &result));
    cr_assert_arr_eq(gputopk_result_matches(result)->ids, IDS(1, 2, 3, 4, 5), sizeof ids);
    gputopk_result_free(result);
    CHECK_OK(gputopk_fetch_page(client, names[0], -1, 1, &result));
    cr_assert_str_eq(gputopk_result_vectors(result)->attributes[ATTRIBUTES - 1].name, names[ATTRIBUTES - 1]);
    gputopk_result_free(result);
}

/* ---- Writes beyond the size of a request ---- */

enum { MANY = 20000, WIDE = 8 };
static int64_t many_ids[MANY];
static float many_data[MANY][WIDE];
static const gputopk_attribute many_years = {"year", many_ids};

/* Row i has the id and year i, and ends with i. */
static gputopk_vectors start_with_a_small_limit(void)
{
    start(FLAGS("--max-request-size", "64KiB"));
    gputopk_collection_settings wide = settings;
    wide.dimension = WIDE;
    CHECK_OK(gputopk_create(client, "docs", &wide, NULL));
    for (int i = 0; i < MANY; i++) {
        many_data[i][WIDE - 1] = (float)(many_ids[i] = i);
    }
    return (gputopk_vectors){MANY, WIDE, many_ids, many_data, &many_years, 1, GPUTOPK_FLOAT32};
}

static void check_many(void)
{
    for (int64_t first = 0; first < MANY; first += 500) {
        gputopk_result *result;
        CHECK_OK(gputopk_fetch_page(client, "docs", first - 1, 500, &result));
        const gputopk_vectors *page = gputopk_result_vectors(result);
        cr_assert(page->count == 500);
        cr_assert_arr_eq(page->data, many_data[first], 500 * sizeof many_data[0]);
        cr_assert_arr_eq(page->attributes[0].values, &many_ids[first], 500 * sizeof many_ids[0]);
        gputopk_result_free(result);
    }
}

Test(collections, a_large_write_goes_in_parts_by_every_route)
{
    gputopk_vectors many = start_with_a_small_limit();
    gputopk_client *remote = connect_to(server.tcp_address, (gputopk_config){0});
    void *shared;
    CHECK_OK(gputopk_buffer_alloc(client, sizeof many_data, &shared));
    memcpy(shared, many_data, sizeof many_data);
    for (int route = 0; route < 3; route++) {
        gputopk_client *through = route == 0 ? remote : client;
        many.data = route == 2 ? shared : (void *)many_data;
        gputopk_result *written;
        CHECK_OK(gputopk_upsert(through, "docs", &many, &written));
        cr_assert(gputopk_result_count(written) == MANY && gputopk_result_version(written) > 1);
        check_many();
        gputopk_result *deleted;
        CHECK_OK(gputopk_delete(through, "docs", many_ids, MANY, &deleted));
        cr_assert(gputopk_result_deleted(deleted) == MANY && gputopk_result_count(deleted) == 0);
        gputopk_result_free(written);
        gputopk_result_free(deleted);
    }
    gputopk_close(remote);
}

Test(collections, vectors_in_a_shared_buffer_do_not_count_towards_the_limit)
{
    gputopk_vectors many = start_with_a_small_limit();
    void *shared;
    CHECK_OK(gputopk_buffer_alloc(client, sizeof many_data, &shared));
    many.count = 4000;
    many.data = shared;
    gputopk_result *result;
    CHECK_OK(gputopk_upsert(client, "docs", &many, &result));
    cr_assert(gputopk_result_version(result) == 1 && gputopk_result_count(result) == 4000);
    gputopk_result_free(result);
}

Test(collections, a_part_that_fails_says_which_rows_took_effect)
{
    gputopk_vectors many = start_with_a_small_limit();
    many_data[MANY / 2][0] = NAN;
    gputopk_result *result;
    CHECK_FAILS(gputopk_upsert(client, "docs", &many, &result), GPUTOPK_INVALID_ARGUMENT, "rows took effect");
    cr_assert_null(result);
    int64_t rows = strtol(strstr(gputopk_last_error(), "the first ") + strlen("the first "), NULL, 10);
    CHECK_OK(gputopk_delete(client, "docs", NULL, 0, &result));
    cr_assert(rows > 0 && rows <= MANY / 2 && gputopk_result_count(result) == rows);
    gputopk_result_free(result);

    CHECK_OK(gputopk_submit_upsert(client, "docs", &many, 0));
    CHECK_FAILS(gputopk_collect(client, NULL, NULL), GPUTOPK_TOO_LARGE, "");
}

/* ---- Retries ---- */

static void refuse_then_lose_writes(struct mock *mock)
{
    mock_expect(mock, "upsert", NULL);
    mock_fail(mock, "overloaded: it was not carried out");
    mock_expect(mock, "upsert", NULL);
    mock_accept_again(mock);
    mock_expect(mock, "delete", NULL);
    mock_fail(mock, "overloaded: it was not carried out");
    mock_expect(mock, "search", NULL);
    mock_accept_again(mock);
    mock_expect(mock, "search", NULL);
    mock_reply(mock,
               "ids: <>, scores: <>, counts: <0100000000000000>, shape: [1, 0], version: 1, backend: cpu");
}

Test(writes, only_a_blocking_one_that_was_refused_is_repeated)
{
    struct mock peer;
    mock_start(&peer, refuse_then_lose_writes);
    client = connect_to(peer.address, (gputopk_config){.retries = 5});
    CHECK_FAILS(gputopk_upsert(client, "docs", &vectors, NULL), GPUTOPK_CONNECTION_LOST, "ended");
    CHECK_OK(gputopk_submit_delete(client, "docs", ids, 1, 0));
    CHECK_FAILS(gputopk_collect(client, NULL, NULL), GPUTOPK_OVERLOADED, "not carried out");
    CHECK_FAILS(gputopk_search(client, "docs", queries, GPUTOPK_FLOAT32, 1, DIMENSION, 1, NULL, NULL),
                GPUTOPK_PROTOCOL_ERROR, "counts: the reply does not fit");
    gputopk_close(client);
    mock_stop(&peer);
}
