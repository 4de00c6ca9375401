/* What the library refuses by itself, and where it looks for a daemon. */
#include "client/lib/deadline.h"
#include "client/lib/dial.h"
#include "client/lib/methods/rows.h"
#include "proto/field.h"
#include "tests/client/check.h"
#include "tests/client/mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Test(arguments, bad_ones_are_refused_before_anything_is_sent)
{
    struct mock peer;
    mock_start(&peer, NULL);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
    float data[4] = {0};
    const int64_t offsets[][3] = {{0, 1, 4}, {1, 2, 4}, {0, 3, 2}};
    const gputopk_status invalid = GPUTOPK_INVALID_ARGUMENT;
    const struct {
        int64_t rows, n, k;
        gputopk_options options;
        gputopk_status status;
        const char *text;
    } cases[] = {
        {-1, 2, 1, {0}, invalid, "rows: must be 0 or more, got -1"},
        {2, -2, 1, {0}, invalid, "n: must be 0 or more"},
        {2, 2, -1, {0}, invalid, "k: must be 0 or more"},
        {2, 2, 1, {.row_stride = 1}, invalid, "row_stride: must be n (2) or more"},
        {2, 2, 1, {.tie_break = 9}, invalid, "tie_break: must be the constant for prefer_smaller_index"},
        {2, 2, 1, {.determinism = 9}, invalid, "determinism"},
        {2, 2, 1, {.ordering = 9}, invalid, "ordering"},
        {2, 2, 1, {.nan = 9}, invalid, "nan"},
        {2, 2, 1, {.backend = 9}, invalid, "backend"},
        {2, 2, 1, {.value_dtype = 99}, invalid, "value_dtype"},
        {2, 2, 1, {.index_dtype = GPUTOPK_INT8}, invalid, "index_dtype"},
        {2, 2, 1, {.threshold.dtype = GPUTOPK_FLOAT32}, invalid, "threshold: its dtype"},
        {2, 2, 1, {.threshold.as.f64 = 0.5}, invalid, "threshold: its dtype"},
        {2, 2, 1, {.indices_only = 1, .values = data}, invalid, "values"},
        {2,
         0,
         1,
         {.offsets = offsets[0], .row_stride = 4},
         invalid,
         "row_stride: cannot be used with offsets"},
        {2, 0, 1, {.offsets = offsets[0], .mask = &(uint32_t){0}}, invalid, "mask: cannot be used"},
        {2, 0, 1, {.offsets = offsets[1]}, invalid, "offsets: must start at 0"},
        {2, 0, 1, {.offsets = offsets[2]}, invalid, "row 1 runs from 3 to 2"},
        {INT64_MAX, 2, 1, {0}, GPUTOPK_TOO_LARGE, "data: would be larger"},
        {1, INT64_MAX / 2, 1, {0}, GPUTOPK_TOO_LARGE, "data: would be larger"},
        {INT64_MAX, 0, 1, {.offsets = offsets[0]}, GPUTOPK_TOO_LARGE, "offsets"},
        {1, INT64_C(1) << 30, 1, {0}, GPUTOPK_TOO_LARGE, "gputopk_buffer_alloc"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const gputopk_options *options = &cases[i].options;
        CHECK_FAILS(
            gputopk_topk(client, data, GPUTOPK_FLOAT32, cases[i].rows, cases[i].n, cases[i].k, options, NULL),
            cases[i].status, cases[i].text);
        CHECK_FAILS(
            gputopk_submit(client, data, GPUTOPK_FLOAT32, cases[i].rows, cases[i].n, cases[i].k, options, 0),
            cases[i].status, cases[i].text);
    }
    CHECK_FAILS(gputopk_topk(client, data, GPUTOPK_DTYPE_NONE, 1, 4, 1, NULL, NULL), invalid, "dtype");
    CHECK_FAILS(gputopk_topk(client, NULL, GPUTOPK_FLOAT32, 1, 4, 1, NULL, NULL), invalid, "data");
    cr_assert(gputopk_pending(client) == 0);
    gputopk_close(client);
    mock_stop(&peer);
}

Test(arguments, a_null_handle_is_an_error_and_no_crash)
{
    void *buffer = &buffer;
    gputopk_value *value = buffer;
    const gputopk_status statuses[] = {
        gputopk_connect(NULL, NULL),
        gputopk_reconnect(NULL),
        gputopk_topk(NULL, MOCK_DATA, NULL, NULL),
        gputopk_submit(NULL, MOCK_DATA, NULL, 0),
        gputopk_collect(NULL, NULL, NULL),
        gputopk_flush(NULL),
        gputopk_buffer_alloc(NULL, 1, &buffer),
        gputopk_buffer_free(NULL, &buffer),
        gputopk_device_detach(NULL, NULL),
        gputopk_ping(NULL),
        gputopk_info(NULL, &value),
        gputopk_stats(NULL, NULL),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof statuses[0]; i++) {
        cr_assert(statuses[i] == GPUTOPK_INVALID_ARGUMENT, "call %zu", i);
    }
    cr_assert(!buffer && !value);
    gputopk_close(NULL);
    gputopk_result_free(NULL);
    gputopk_value_free(NULL);
}

static void answer_once(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    mock_reply(mock, MOCK_RESULT);
}

Test(arguments, a_later_releases_struct_works_while_its_new_fields_are_zero)
{
    struct mock peer;
    mock_start(&peer, answer_once);
    struct {
        gputopk_config config;
        uint64_t added;
    } config = {{.address = peer.address}, 1};
    gputopk_client *client;
    CHECK_FAILS(gputopk_connect_sized(&config.config, sizeof config, &client), GPUTOPK_UNSUPPORTED, "config");
    config.added = 0;
    CHECK_OK(gputopk_connect_sized(&config.config, sizeof config, &client));

    struct {
        gputopk_options options;
        uint64_t added;
    } later = {.added = UINT64_C(1) << 63};
    CHECK_FAILS(gputopk_topk_sized(client, MOCK_DATA, &later.options, sizeof later, NULL),
                GPUTOPK_UNSUPPORTED, "options");
    CHECK_FAILS(gputopk_topk_sized(client, MOCK_DATA, &later.options, sizeof(void *), NULL),
                GPUTOPK_INVALID_ARGUMENT, "got a size of 8");
    later.added = 0;
    CHECK_OK(gputopk_topk_sized(client, MOCK_DATA, &later.options, sizeof later, NULL));
    gputopk_close(client);
    mock_stop(&peer);
}

/* Programs that are already built depend on these. */
_Static_assert(offsetof(gputopk_config, spin_us) == 36, "fields are only added at the end");
_Static_assert(offsetof(gputopk_options, values) == 144, "fields are only added at the end");
_Static_assert(offsetof(gputopk_result, transport) == 60, "fields are only added at the end");

static void set_longest(const struct field *field, gputopk_options *options)
{
    void *member = (char *)options + field->option.offset;
    if (field->kind == SCALAR_NUMBER) {
        *(gputopk_number *)member = (gputopk_number){GPUTOPK_FLOAT64, {0.1}};
    } else if (field->kind != SCALAR_NAME) {
        memset(member, 0x3f, field->option.size);
    } else if (field->option.size) {
        size_t longest = 0;
        for (uint32_t value = 1; name_of(field->names, value); value++) {
            if (strlen(name_of(field->names, value)) > longest) {
                longest = strlen(name_of(field->names, value));
                *(uint32_t *)member = value;
            }
        }
    }
}

/* An option with no row would be dropped in silence. */
Test(arguments, every_option_is_an_array_or_a_row_of_the_schema)
{
    const struct member others[] = {
        MEMBER(gputopk_options, offsets),      MEMBER(gputopk_options, starts),
        MEMBER(gputopk_options, lengths),      MEMBER(gputopk_options, ks),
        MEMBER(gputopk_options, mask),         MEMBER(gputopk_options, ids),
        MEMBER(gputopk_options, mask_per_row), MEMBER(gputopk_options, ids_per_row),
        MEMBER(gputopk_options, indices),      MEMBER(gputopk_options, values),
        MEMBER(gputopk_options, mask_rows)};
    size_t covered = 2 * sizeof(uint32_t); /* the padding after value_dtype and packed */
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++) {
        covered += others[i].size;
    }
    const size_t sizes[] = {[SCALAR_BOOLEAN] = 4,
                            [SCALAR_NAME] = 4,
                            [SCALAR_NATURAL] = 8,
                            [SCALAR_NUMBER] = 16,
                            [SCALAR_REAL] = 8};
    for (const struct field *field = topk_schema.fields; field < topk_schema.fields + topk_schema.count;
         field++) {
        size_t size = field->option.size;
        cr_assert(field->decoded.size == sizes[field->kind], "%s", field->name);
        cr_assert(!size || size == sizes[field->kind] || (field->kind == SCALAR_NATURAL && size == 4), "%s",
                  field->name);
        bool needs_no_flag = strcmp(field->name, "timeout_ms") == 0 || strcmp(field->name, "pad") == 0;
        cr_assert(!size || field->flag || needs_no_flag, "%s has no flag", field->name);
        covered += size;
    }
    cr_assert(covered == sizeof(gputopk_options));
}

Test(arguments, the_longest_request_fits_its_buffer)
{
    gputopk_options options = {0};
    for (size_t i = 0; i < topk_schema.count; i++) {
        set_longest(&topk_schema.fields[i], &options);
    }
    struct outgoing outgoing;
    encode_start_in(&outgoing, "topk", outgoing.text, sizeof outgoing.text);
    encode_options(&outgoing, &topk_schema, &options);
    writer_string(encode_field(&outgoing, "dtype"), "float8_e4m3fn");
    rows_encode_shape(&(struct rows){.count = INT64_MAX, .n = INT64_MAX}, &outgoing);

    const struct array bytes = {.host = &options, .size = UINT32_MAX};
    const struct array reference = {
        .size = SIZE_MAX, .offset = UINT64_MAX, .by_reference = true, .region = UINT64_MAX};
    const char *const names[] = {"k",    "offsets", "starts", "lengths",     "mask_rows",
                                 "data", "mask",    "ids",    "out.indices", "out.values"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        encode_array(encode_field(&outgoing, names[i]), i < 5 ? &bytes : &reference);
    }
    cr_assert_not(outgoing.writer.overflowed);
}

static void check_choices(const char *address, const char *wanted)
{
    struct address_choices choices;
    struct failure failure;
    cr_assert(dial_choose(address, &choices, &failure) == GPUTOPK_OK, "%s", failure.text);
    char got[600];
    snprintf(got, sizeof got, "%s %s", address_format(&choices.addresses[0]).text,
             choices.count > 1 ? address_format(&choices.addresses[1]).text : "only");
    cr_assert_str_eq(got, wanted);
}

Test(addresses, the_defaults_come_in_order)
{
    unsetenv("GPU_TOPK_ADDRESS");
    unsetenv("XDG_RUNTIME_DIR");
    check_choices(NULL, "unix:/run/gpu-topkd/gpu-topkd.sock only");
    setenv("XDG_RUNTIME_DIR", "/session", 1);
    check_choices("", "unix:/session/gpu-topkd.sock unix:/run/gpu-topkd/gpu-topkd.sock");
    setenv("GPU_TOPK_ADDRESS", "tcp:[::1]:7", 1);
    check_choices(NULL, "tcp:[::1]:7 only");
    check_choices("unix:here", "unix:here only");
}

Test(addresses, the_second_is_tried_and_a_failure_names_both)
{
    struct mock peer;
    mock_start(&peer, NULL);
    struct address_choices choices = {.count = 2};
    struct failure failure;
    address_parse(peer.address, &choices.addresses[1], &failure);
    choices.addresses[0] = choices.addresses[1];
    choices.addresses[0].path[strlen(choices.addresses[0].path) - 1] = '\0';

    int fd;
    const struct address *reached;
    cr_assert(dial(&choices, deadline_in(60000), &fd, &reached, &failure) == GPUTOPK_OK);
    cr_assert(reached == &choices.addresses[1]);
    close(fd);
    mock_stop(&peer);

    cr_assert(dial(&choices, deadline_in(60000), &fd, &reached, &failure) == GPUTOPK_CANNOT_CONNECT);
    cr_assert(strstr(failure.text, ".soc (No such file") && strstr(failure.text, ".sock (No such file"));
}

Test(addresses, a_bad_one_is_an_error)
{
    char too_long[200];
    snprintf(too_long, sizeof too_long, "unix:/tmp/%0150d", 0);
    gputopk_client *client;
    CHECK_FAILS(gputopk_connect(&(gputopk_config){.address = too_long}, &client), GPUTOPK_INVALID_ARGUMENT,
                "107");
    setenv("GPU_TOPK_ADDRESS", "nonsense", 1);
    CHECK_FAILS(gputopk_connect(NULL, &client), GPUTOPK_INVALID_ARGUMENT, "GPU_TOPK_ADDRESS");
    cr_assert(!client);
}

static void stay_silent(struct mock *mock)
{
    mock_discard(mock);
}

Test(addresses, a_peer_that_never_authenticates_us_counts_as_unreachable)
{
    struct mock peer;
    mock_start(&peer, stay_silent);
    gputopk_client *client;
    const gputopk_config config = {.address = peer.address, .token = "t", .connect_timeout_ms = 500};
    CHECK_FAILS(gputopk_connect(&config, &client), GPUTOPK_CANNOT_CONNECT, "in time");
    mock_stop(&peer);
}
