#include "client/lib/methods/replies.h"
#include "client/lib/methods/rows.h"
#include "client/lib/options.h"
#include "client/lib/pipeline.h"
#include "client/lib/sized.h"

#include <gputopk/sample.h>

/* Each setting is one number, or else the array in its place. */
enum {
    TEMPERATURE,
    K,
    TOP_P,
    MIN_P,
    SEED,
    STEP,
    UNIFORM,
    SETTINGS,
    MASK_ROWS = SETTINGS,
    DATA,
    MASK,
    ARRAYS
};

static const char *const field_names[ARRAYS] = {"temperature", "k",       "top_p",     "min_p", "seed",
                                                "step",        "uniform", "mask_rows", "data",  "mask"};

struct sample_arguments {
    const void *logits;
    struct rows rows;
    const gputopk_sample_options *given;
    size_t given_size;

    /* From prepare() on. */
    gputopk_sample_options options;
    uint32_t index_dtype;
    gputopk_number numbers[SETTINGS];
    struct array arrays[ARRAYS];
};

static const struct sized_type options_type = {"options", SIZE_THROUGH(gputopk_sample_options, timeout_ms),
                                               sizeof(gputopk_sample_options)};

static const struct field fields[] = {
    {OPTION(gputopk_sample_options, row_stride, NATURAL)},
    {OPTION(gputopk_sample_options, tie_break, NAME), .names = NAMES_TIE_BREAK},
    {OPTION(gputopk_sample_options, index_dtype, NAME), .names = NAMES_DTYPE},
    {OPTION(gputopk_sample_options, logsumexp, BOOLEAN)},
    {OPTION(gputopk_sample_options, backend, NAME), .names = NAMES_BACKEND},
    {OPTION(gputopk_sample_options, timeout_ms, NATURAL)},
};

static const struct schema schema = {fields, .count = sizeof fields / sizeof fields[0]};

/* A plain member as a number, of which 0 is none. */
#define UNLESS_ZERO(type, member, value)                                                                     \
    ((value) != 0 ? (gputopk_number){type, {.member = (value)}} : (gputopk_number){0})

static gputopk_status measure_settings(struct sample_arguments *sample, struct failure *failure)
{
    const gputopk_sample_options *options = &sample->options;
    const struct {
        gputopk_number number;
        const char *name;
        const void *column;
        size_t width;
    } settings[SETTINGS] = {
        {options->temperature, "temperatures", options->temperatures, sizeof(float)},
        {UNLESS_ZERO(GPUTOPK_INT64, i64, options->k), "ks", options->ks, sizeof(int64_t)},
        {options->top_p, "top_ps", options->top_ps, sizeof(float)},
        {UNLESS_ZERO(GPUTOPK_FLOAT64, f64, options->min_p), "min_ps", options->min_ps, sizeof(float)},
        {options->seed, "seeds", options->seeds, sizeof(uint64_t)},
        {UNLESS_ZERO(GPUTOPK_UINT64, u64, options->step), "steps", options->steps, sizeof(uint64_t)},
        {options->uniform, "uniforms", options->uniforms, sizeof(double)},
    };
    for (size_t i = 0; i < SETTINGS; i++) {
        sample->numbers[i] = settings[i].number;
        sample->arrays[i] = (struct array){settings[i].name, .address = settings[i].column};
        if (settings[i].column
                ? array_measure(&sample->arrays[i], sample->rows.count, 1, 0, settings[i].width, failure)
                : option_check_number(field_names[i], settings[i].number, failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status prepare(struct call *call, struct failure *failure)
{
    struct sample_arguments *sample = call->arguments;
    const gputopk_sample_options *options = &sample->options;
    if (sized_copy(&options_type, &sample->options, sample->given, sample->given_size, failure) ||
        options_check(&schema, options, failure)) {
        return failure->status;
    }
    const struct rows *rows = &sample->rows;
    struct array *arrays = call->arrays = sample->arrays;
    call->array_count = ARRAYS;
    arrays[MASK_ROWS] = (struct array){"mask_rows", .address = options->mask_rows};
    arrays[DATA] = (struct array){"logits", sample->logits, .reach = rows_reach(options->backend)};
    arrays[MASK] = (struct array){"mask", options->mask, .reach = rows_reach(options->backend)};
    sample->index_dtype = options->index_dtype;
    if (rows_check(rows, options->row_stride, &sample->index_dtype, failure) ||
        measure_settings(sample, failure) ||
        (options->mask_rows &&
         array_measure(&arrays[MASK_ROWS], rows->count, 1, 0, sizeof(int64_t), failure)) ||
        call_hold(call, 0, DATA, failure) ||
        rows_measure(rows, options->row_stride, &arrays[DATA], failure) ||
        array_require(&arrays[DATA], failure) ||
        rows_measure_mask(rows, options->mask_per_row, arrays[MASK_ROWS].host, &arrays[MASK], failure)) {
        return failure->status;
    }
    return call_hold(call, DATA, ARRAYS, failure);
}

static void encode(const void *arguments, struct outgoing *request)
{
    const struct sample_arguments *sample = arguments;
    writer_string(encode_field(request, "dtype"), name_of(NAMES_DTYPE, sample->rows.dtype));
    rows_encode_shape(&sample->rows, request);
    encode_options(request, &schema, &sample->options);
    for (size_t i = 0; i < ARRAYS; i++) {
        if (sample->arrays[i].address || i == DATA) {
            encode_array(encode_field(request, field_names[i]), &sample->arrays[i]);
        } else if (i < SETTINGS) {
            encode_number(request, field_names[i], sample->numbers[i]);
        }
    }
}

static int64_t spin_us(struct call *call)
{
    const struct sample_arguments *sample = call->arguments;
    return rows_spin_us(call->client, &sample->arrays[DATA], sample->options.backend);
}

static gputopk_status read_result(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    const struct sample_arguments *sample = call->arguments;
    gputopk_status status = replies_read_draws(bytes, sample->rows.count, sample->index_dtype,
                                               sample->options.logsumexp, &call->result, failure);
    if (status == GPUTOPK_OK) {
        call->result->transport = array_transport(&sample->arrays[DATA]);
        call->client->last_backend = call->result->backend;
    }
    return status;
}

static const struct call_method method = {
    {"sample", .may_repeat = true, read_result}, sizeof(struct sample_arguments), prepare, encode, spin_us};

gputopk_status gputopk_sample_sized(gputopk_client *client, const void *logits, gputopk_dtype dtype,
                                    int64_t rows, int64_t n, const gputopk_sample_options *options,
                                    size_t options_size, gputopk_result **result)
{
    struct sample_arguments sample = {logits, {dtype, rows, n}, options, .given_size = options_size};
    return pipeline_call(client, &method, &sample, result);
}

gputopk_status gputopk_submit_sample_sized(gputopk_client *client, const void *logits, gputopk_dtype dtype,
                                           int64_t rows, int64_t n, const gputopk_sample_options *options,
                                           size_t options_size, uint64_t tag)
{
    const struct sample_arguments sample = {logits, {dtype, rows, n}, options, .given_size = options_size};
    return pipeline_submit(client, &method, &sample, tag);
}
