/* Seeded sample requests, with every setting in every form, whose replies must be the oracle's to the byte.
 */
#include "proto/names.h"
#include "tests/e2e/scenario.h"
#include "tests/support/arithmetic.h"
#include "tests/support/draw_oracle.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"
#include "tests/support/pattern.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CHOICES = 5, REGION_SIZE = 4 << 20 };
enum { TEMPERATURE, K, TOP_P, MIN_P, SEED, STEP, UNIFORM, SETTINGS };

static const struct setting {
    const char *name;
    gputopk_dtype dtype;
    double choices[CHOICES]; /* the first is the default */
} settings[SETTINGS] = {
    [TEMPERATURE] = {"temperature", GPUTOPK_FLOAT32, {1, 0, 0.1, 0.7, 30}},
    [K] = {"k", GPUTOPK_INT64, {0, -1, 2, 50, 3000}},
    [TOP_P] = {"top_p", GPUTOPK_FLOAT32, {1, 0, 0.3, 0.9, 0.999}},
    [MIN_P] = {"min_p", GPUTOPK_FLOAT32, {0, 1e-6, 0.01, 0.2, 1}},
    [SEED] = {"seed", GPUTOPK_UINT64, {0, 1, 77, 0x1p40, 0x1.8p63}},
    [STEP] = {"step", GPUTOPK_UINT64, {0, 1, 2, 0x1p32, 0x1p63}},
    [UNIFORM] = {"uniform", GPUTOPK_FLOAT64, {0, 0.1, 0.5, 0.83, 1 - 0x1p-53}},
};

struct request {
    uint64_t seed;
    struct rng rng;
    struct params params;
    const struct shared_memory *memory; /* for the logits, or NULL */

    gputopk_job rows; /* the logits and their masks, as the oracle reads them */
    double (*numbers)[SETTINGS];
    bool is_plain;
    bool has_seed;
    bool has_logsumexp;
};

static void add_plain_data(struct request *request)
{
    gputopk_job *rows = &request->rows;
    int64_t *lengths = oracle_allocate(rows->rows, sizeof *lengths);
    rows->lengths.data = lengths;
    msgpack_packer *packer = params_field(&request->params, "data");
    msgpack_pack_array(packer, (size_t)rows->rows);
    for (int64_t row = 0; row < rows->rows; row++) {
        lengths[row] = rng_size(&request->rng, rows->n);
        msgpack_pack_array(packer, (size_t)lengths[row]);
        for (int64_t i = 0; i < lengths[row]; i++) {
            msgpack_pack_double(packer, ((const double *)rows->data)[row * rows->row_stride + i]);
        }
    }
}

static void add_data(struct request *request)
{
    gputopk_job *rows = &request->rows;
    struct rng *rng = &request->rng;
    rows->dtype =
        request->is_plain ? GPUTOPK_FLOAT64 : (uint32_t)rng_between(rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT64);
    rows->row_stride = rows->n + (rng_one_in(rng, 3) ? 3 : 0);
    int64_t count = rows->rows * rows->row_stride;
    size_t size = (size_t)count * gputopk_dtype_size(rows->dtype);
    void *data = oracle_allocate(1, size);
    pattern_fill(data, count, rows->dtype,
                 rng_one_in(rng, 2) ? PATTERN_NORMAL : (enum pattern)rng_between(rng, 0, PATTERN_COUNT - 1),
                 rng);
    rows->data = data;
    if (request->is_plain) {
        add_plain_data(request);
        return;
    }
    if (request->memory && size <= request->memory->size) {
        memcpy(request->memory->bytes, data, size);
        params_reference(&request->params, "data", request->memory->region, 0, size);
    } else {
        params_bytes(&request->params, "data", data, size);
    }
    params_text(&request->params, "dtype", name_of(NAMES_DTYPE, rows->dtype));
    params_list(&request->params, "shape", (const int64_t[]){rows->rows, rows->n}, 2);
    params_int(&request->params, "row_stride", rows->row_stride);
}

/* One for all rows, one for each, or some among which `mask_rows` chooses. */
static void add_masks(struct request *request)
{
    gputopk_job *rows = &request->rows;
    struct rng *rng = &request->rng;
    int64_t words = (rows->n + 31) / 32;
    int64_t count = rng_one_in(rng, 2) ? 1 : rows->rows;
    rows->mask_stride = count == 1 ? 0 : words;
    if (rng_one_in(rng, 2)) {
        count = rows->mask_count = rng_between(rng, 1, rows->rows + 2);
        int64_t *choices = oracle_allocate(rows->rows, sizeof *choices);
        for (int64_t row = 0; row < rows->rows; row++) {
            choices[row] = rng_between(rng, -1, count - 1);
        }
        rows->mask_rows.data = choices;
        params_bytes(&request->params, "mask_rows", choices, (size_t)rows->rows * sizeof *choices);
    }
    uint32_t *mask = oracle_allocate(count * words, sizeof *mask);
    for (int64_t word = 0; word < count * words; word++) {
        mask[word] = rng_one_in(rng, 3) ? 0 : (uint32_t)rng_next(rng);
    }
    rows->mask = mask;
    params_bytes(&request->params, "mask", mask, (size_t)(count * words) * sizeof *mask);
}

static void pack_setting(msgpack_packer *packer, const struct setting *setting, double number)
{
    if (setting->dtype == GPUTOPK_UINT64) {
        msgpack_pack_uint64(packer, (uint64_t)number);
    } else {
        msgpack_pack_double(packer, number);
    }
}

static void add_setting(struct request *request, int which, bool is_given)
{
    enum { ONE_NUMBER, LIST, BYTES };
    const struct setting *setting = &settings[which];
    int64_t rows = request->rows.rows;
    int64_t form = rng_between(&request->rng, ONE_NUMBER, BYTES);
    size_t size = gputopk_dtype_size(setting->dtype);
    void *bytes = oracle_allocate(rows, size);
    double number = setting->choices[0];
    for (int64_t row = 0; row < rows; row++) {
        if (is_given && (row == 0 || form != ONE_NUMBER)) {
            number = setting->choices[rng_between(&request->rng, 0, CHOICES - 1)];
        }
        request->numbers[row][which] = number;
        element_store(bytes, row, size, element_of(number, setting->dtype));
    }
    if (is_given && form == BYTES) {
        params_bytes(&request->params, setting->name, bytes, (size_t)rows * size);
    } else if (is_given && form == LIST) {
        msgpack_packer *packer = params_field(&request->params, setting->name);
        msgpack_pack_array(packer, (size_t)rows);
        for (int64_t row = 0; row < rows; row++) {
            pack_setting(packer, setting, request->numbers[row][which]);
        }
    } else if (is_given) {
        pack_setting(params_field(&request->params, setting->name), setting, number);
    }
    free(bytes);
}

static void add_options(struct request *request)
{
    struct rng *rng = &request->rng;
    gputopk_job *rows = &request->rows;
    request->numbers = oracle_allocate(rows->rows, sizeof *request->numbers);
    for (int which = TEMPERATURE; which <= MIN_P; which++) {
        add_setting(request, which, rng_one_in(rng, 2));
    }
    request->has_seed = rng_one_in(rng, 2);
    add_setting(request, SEED, request->has_seed);
    add_setting(request, STEP, request->has_seed && rng_one_in(rng, 2));
    add_setting(request, UNIFORM, !request->has_seed);

    rows->tie_break = (uint32_t)rng_between(rng, GPUTOPK_PREFER_SMALLER_INDEX, GPUTOPK_TIE_BREAK_UNSPECIFIED);
    rows->index_dtype = rng_one_in(rng, 2) ? GPUTOPK_INT32 : GPUTOPK_INT64;
    params_text(&request->params, "tie_break", name_of(NAMES_TIE_BREAK, rows->tie_break));
    params_text(&request->params, "index_dtype", name_of(NAMES_DTYPE, rows->index_dtype));
    request->has_logsumexp = rng_one_in(rng, 2);
    if (request->has_logsumexp) {
        params_true(&request->params, "logsumexp");
    }
}

/* Criterion reports even an assertion that holds to another process, which is too slow for every entry. */
static void expect_entry(const struct request *request, msgpack_object result, const char *key,
                         gputopk_dtype dtype, int64_t row, double expected)
{
    msgpack_object array = object_find(result, key);
    size_t size = gputopk_dtype_size(dtype);
    size_t rows = (size_t)request->rows.rows;
    bool holds = false;
    if (request->is_plain && array.type == MSGPACK_OBJECT_ARRAY && array.via.array.size == rows) {
        msgpack_object item = array.via.array.ptr[row];
        holds = (dtype == GPUTOPK_FLOAT32 ? item.via.f64 : (double)item.via.i64) == expected;
    } else if (!request->is_plain && array.type == MSGPACK_OBJECT_BIN && array.via.bin.size == rows * size) {
        holds = element_load(array.via.bin.ptr, row, size) == element_of(expected, dtype);
    }
    if (!holds) {
        cr_assert_fail("seed %" PRIu64 ": %s[%" PRId64 "] should be %a", request->seed, key, row, expected);
    }
}

static void expect_draws(const struct request *request, msgpack_object result)
{
    const gputopk_job *rows = &request->rows;
    float *logits = oracle_allocate(rows->n, sizeof *logits);
    for (int64_t row = 0; row < rows->rows; row++) {
        const double *numbers = request->numbers[row];
        const struct draw_settings given = {
            .uniform = request->has_seed
                           ? arithmetic_uniform((uint64_t)numbers[SEED], (uint64_t)numbers[STEP])
                           : numbers[UNIFORM],
            .k = (int64_t)numbers[K],
            .temperature = (float)numbers[TEMPERATURE],
            .top_p = (float)numbers[TOP_P],
            .min_p = (float)numbers[MIN_P],
            .prefers_larger_index = rows->tie_break == GPUTOPK_PREFER_LARGER_INDEX,
        };
        oracle_logits(rows, row, logits);
        struct drawn drawn = draw_oracle(logits, rows->n, &given);
        expect_entry(request, result, "indices", rows->index_dtype, row, (double)drawn.index);
        expect_entry(request, result, "counts", rows->index_dtype, row, (double)drawn.count);
        expect_entry(request, result, "values", GPUTOPK_FLOAT32, row, drawn.value);
        expect_entry(request, result, "logprobs", GPUTOPK_FLOAT32, row, drawn.logprob);
        if (request->has_logsumexp) {
            expect_entry(request, result, "logsumexp", GPUTOPK_FLOAT32, row,
                         arithmetic_logsumexp(logits, rows->n));
        }
    }
    free(logits);
}

static void try_one(const struct target *target, struct peer *peer, const struct shared_memory *memory,
                    uint64_t seed, int64_t rows, int64_t n)
{
    struct request request = {
        .seed = seed,
        .rng = {seed},
        .memory = seed % 3 ? NULL : memory,
        .rows = {.rows = rows, .n = n, .nan = GPUTOPK_NAN_OMIT},
        .is_plain = seed % 5 == 0 && rows,
    };
    add_data(&request);
    if (!request.is_plain && rng_one_in(&request.rng, 2)) {
        add_masks(&request);
    }
    add_options(&request);
    params_text(&request.params, "backend", target->backend);
    cr_assert(peer_call(peer, "sample", &request.params), "seed %" PRIu64 ": %s", seed, peer->error);
    expect_draws(&request, peer->result);

    params_free(&request.params);
    free(request.numbers);
    free((void *)request.rows.data);
    free((void *)request.rows.lengths.data);
    free((void *)request.rows.mask);
    free((void *)request.rows.mask_rows.data);
}

void scenario_draws(struct target *target)
{
    static const int64_t large[][2] = {{1, 151936}, {6, 50257}, {300, 1000}, {20000, 3}};
    struct peer peer;
    struct shared_memory memory;
    target_connect(target, &peer);
    cr_assert(peer_attach(&peer, REGION_SIZE, &memory), "%s", peer.error);
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct rng rng = {~seed};
        int64_t n = rng_size(&rng, 10000);
        try_one(target, &peer, &memory, seed, rng_size(&rng, 1 + 10000 / (n + 100)), n);
    }
    for (uint64_t seed = 1000; seed < 1012; seed++) {
        try_one(target, &peer, &memory, seed, large[seed % 4][0], large[seed % 4][1]);
    }
    shared_memory_unmap(&memory);
    peer_close(&peer);
}
