#include "tests/client/trial.h"

#include "tests/client/check.h"
#include "tests/support/oracle.h"
#include "tests/support/pattern.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 6, MAX_N = 300, MAX_PADDING = 8, MAX_ELEMENTS = MAX_ROWS * (MAX_N + MAX_PADDING) };

struct outputs {
    int64_t indices[MAX_ELEMENTS];
    int64_t values[MAX_ELEMENTS];
};

/* Every array of a call. The other memory holds a mirror of it. */
struct arrays {
    int64_t ks[MAX_ROWS];
    int64_t offsets[MAX_ROWS + 1];
    int64_t starts[MAX_ROWS];
    int64_t lengths[MAX_ROWS];
    int64_t ids[MAX_ELEMENTS];
    int64_t data[MAX_ELEMENTS];
    uint32_t mask[MAX_ELEMENTS];
    struct outputs outputs;
};

_Static_assert(sizeof(struct arrays) <= TRIAL_BYTES, "the mirror fits");

struct trial {
    struct rng rng;
    const struct trial_memory *memory;
    struct arrays arrays;
    const void *data;
    gputopk_options options;

    gputopk_job job; /* the same call for the oracle, which writes what follows */
    struct outputs expected;
    int64_t expected_ids[MAX_ELEMENTS];
    int64_t expected_counts[MAX_ROWS];
};

static bool sometimes(struct trial *trial)
{
    return rng_one_in(&trial->rng, 3);
}

/* One of the trial's arrays, or its mirror. */
static void *either(struct trial *trial, void *array)
{
    bool mirrored = rng_one_in(&trial->rng, 2);
    return mirrored ? (char *)trial->memory->base + ((char *)array - (char *)&trial->arrays) : array;
}

static void draw_packed_rows(struct trial *trial)
{
    gputopk_job *job = &trial->job;
    int64_t *offsets = trial->arrays.offsets;
    job->n = 0;
    for (int64_t row = 0; row < job->rows; row++) {
        int64_t length = rng_size(&trial->rng, MAX_N);
        offsets[row + 1] = offsets[row] + length;
        job->n = length > job->n ? length : job->n;
    }
    job->offsets.data = offsets;
    job->packed_size = offsets[job->rows];
    trial->options.offsets = either(trial, offsets);
}

static void draw_rows(struct trial *trial)
{
    gputopk_job *job = &trial->job;
    struct rng *rng = &trial->rng;
    job->dtype = (uint32_t)rng_between(rng, GPUTOPK_FLOAT16, GPUTOPK_UINT64);
    job->rows = rng_between(rng, 0, MAX_ROWS);
    job->n = rng_one_in(rng, 2) ? rng_size(rng, MAX_N) : MAX_N;
    if (rng_one_in(rng, 4)) {
        draw_packed_rows(trial);
    } else if (sometimes(trial)) {
        trial->options.row_stride = job->row_stride = job->n + rng_between(rng, 0, MAX_PADDING);
    }
    pattern_fill(trial->arrays.data, MAX_ELEMENTS, job->dtype,
                 (enum pattern)rng_between(rng, 0, PATTERN_COUNT - 1), rng);
    job->data = trial->arrays.data;
    trial->data = either(trial, trial->arrays.data);
}

static void draw_columns(struct trial *trial)
{
    gputopk_job *job = &trial->job;
    struct arrays *arrays = &trial->arrays;
    int64_t greatest_k = 0;
    for (int64_t row = 0; row < job->rows; row++) {
        int64_t n = job->offsets.data ? arrays->offsets[row + 1] - arrays->offsets[row] : job->n;
        arrays->starts[row] = rng_size(&trial->rng, n);
        arrays->lengths[row] = rng_between(&trial->rng, 0, n - arrays->starts[row]);
        arrays->ks[row] = rng_size(&trial->rng, MAX_N + 2);
        greatest_k = arrays->ks[row] > greatest_k ? arrays->ks[row] : greatest_k;
    }
    job->k = rng_size(&trial->rng, MAX_N + 2);
    if (sometimes(trial)) {
        job->k = greatest_k;
        job->ks.data = arrays->ks;
        trial->options.ks = either(trial, arrays->ks);
    }
    if (sometimes(trial)) {
        job->starts.data = arrays->starts;
        trial->options.starts = either(trial, arrays->starts);
    }
    if (sometimes(trial)) {
        job->lengths.data = arrays->lengths;
        trial->options.lengths = either(trial, arrays->lengths);
    }
}

static void draw_filters(struct trial *trial)
{
    static const gputopk_number thresholds[] = {{GPUTOPK_FLOAT64, {.f64 = 0.7}},
                                                {GPUTOPK_INT64, {.i64 = 0}},
                                                {GPUTOPK_UINT64, {.u64 = UINT64_MAX - 1}}};
    gputopk_job *job = &trial->job;
    gputopk_options *options = &trial->options;
    struct arrays *arrays = &trial->arrays;
    for (int i = 0; i < MAX_ELEMENTS; i++) {
        arrays->mask[i] = (uint32_t)rng_next(&trial->rng);
        arrays->ids[i] = rng_between(&trial->rng, -1, 20);
    }
    if (!job->offsets.data && sometimes(trial)) {
        options->mask = either(trial, arrays->mask);
        options->mask_per_row = sometimes(trial);
        job->mask = arrays->mask;
        job->mask_stride = options->mask_per_row ? (job->n + 31) / 32 : 0;
    }
    if (sometimes(trial)) {
        options->ids = either(trial, arrays->ids);
        options->ids_per_row = sometimes(trial);
        job->ids = arrays->ids;
        job->ids_stride = options->ids_per_row && !job->offsets.data ? job->n : 0;
        job->winner_ids = trial->expected_ids;
    }
    if (sometimes(trial)) {
        options->threshold = job->threshold = thresholds[rng_between(&trial->rng, 0, 2)];
    }
}

/* Only the options that leave one right answer. */
static void draw_options(struct trial *trial)
{
    static const uint32_t orderings[] = {GPUTOPK_STABLE_SORTED, GPUTOPK_RANKED, GPUTOPK_BY_INDEX};
    gputopk_job *job = &trial->job;
    gputopk_options *options = &trial->options;
    struct rng *rng = &trial->rng;
    options->smallest = job->smallest = sometimes(trial);
    options->magnitude = job->magnitude = sometimes(trial);
    options->tie_break = job->tie_break = (uint32_t)rng_between(rng, 0, GPUTOPK_PREFER_LARGER_INDEX);
    options->determinism = (uint32_t)rng_between(rng, 0, GPUTOPK_RUN_TO_RUN);
    options->ordering = job->ordering = orderings[rng_between(rng, 0, 2)];
    options->nan = job->nan = (uint32_t)rng_between(rng, 0, GPUTOPK_NAN_OMIT);
    options->index_dtype = job->index_dtype = sometimes(trial) ? GPUTOPK_INT32 : 0;
    options->indices_only = rng_one_in(rng, 6);
    if (!options->indices_only && sometimes(trial)) {
        options->value_dtype = job->value_dtype = (uint32_t)rng_between(rng, GPUTOPK_INT8, GPUTOPK_UINT64);
        options->value_scale = job->value_scale = sometimes(trial) ? 0 : -2.5;
    }
    options->indices = sometimes(trial) ? NULL : either(trial, trial->arrays.outputs.indices);
    options->values =
        options->indices_only || sometimes(trial) ? NULL : either(trial, trial->arrays.outputs.values);
    job->indices = trial->expected.indices;
    job->values = trial->expected.values;
    job->counts = trial->expected_counts;
}

static bool is_mirrored(const struct trial *trial, const void *array)
{
    return (uintptr_t)array - (uintptr_t)trial->memory->base < TRIAL_BYTES;
}

static bool holds(const struct trial *trial, const void *array, const void *expected, size_t size)
{
    int64_t fetched[MAX_ELEMENTS];
    if (is_mirrored(trial, array)) {
        trial->memory->copy(fetched, array, size);
        array = fetched;
    }
    return array && memcmp(array, expected, size) == 0;
}

/* Returns the part of the result that is wrong, or NULL. */
static const char *find_fault(const struct trial *trial, const gputopk_result *result)
{
    const gputopk_job *job = &trial->job;
    const gputopk_options *options = &trial->options;
    size_t entries = (size_t)(job->rows * oracle_width(job));
    size_t index_size = oracle_index_size(job);
    if (result->rows != job->rows || result->k != oracle_width(job) ||
        gputopk_dtype_size(result->index_dtype) != index_size ||
        result->dtype != (job->value_dtype ? job->value_dtype : job->dtype)) {
        return "form";
    }
    if ((options->indices && result->indices != options->indices) ||
        !holds(trial, result->indices, job->indices, entries * index_size)) {
        return "indices";
    }
    if ((options->values && result->values != options->values) ||
        (options->indices_only
             ? result->values != NULL
             : !holds(trial, result->values, job->values, entries * oracle_value_size(job)))) {
        return "values";
    }
    if (job->ids ? !holds(trial, result->ids, job->winner_ids, entries * sizeof(int64_t))
                 : result->ids != NULL) {
        return "ids";
    }
    if (!holds(trial, result->counts, job->counts, (size_t)job->rows * index_size)) {
        return "counts";
    }
    bool has_bytes = job->rows * job->n > 0 || (job->rows > 1 && job->row_stride > 0);
    bool in_place = has_bytes && is_mirrored(trial, trial->data);
    return result->transport == (in_place ? trial->memory->transport : GPUTOPK_TRANSPORT_INLINE)
               ? NULL
               : "transport";
}

void trial_run(gputopk_client *client, const struct trial_memory *memory, uint64_t from_seed,
               uint64_t to_seed)
{
    struct trial *trial = oracle_allocate(1, sizeof *trial);
    for (uint64_t seed = from_seed; seed < to_seed; seed++) {
        *trial = (struct trial){.rng = {seed}, .memory = memory};
        draw_rows(trial);
        draw_columns(trial);
        draw_filters(trial);
        draw_options(trial);
        oracle_select(&trial->job);
        memory->copy(memory->base, &trial->arrays, sizeof trial->arrays);

        const gputopk_job *job = &trial->job;
        gputopk_result *result;
        gputopk_status status = gputopk_topk(client, trial->data, job->dtype, job->rows, job->n, job->k,
                                             &trial->options, &result);
        const char *fault = status ? gputopk_last_error() : find_fault(trial, result);
        cr_assert(!fault, "seed %lu: %s", seed, fault);
        gputopk_result_free(result);
    }
    free(trial);
}
