#include "client/lib/methods/replies.h"
#include "client/lib/methods/rows.h"
#include "client/lib/options.h"
#include "client/lib/pipeline.h"
#include "client/lib/sized.h"

enum {
    /* Per-row lists. They always travel in the message, and the sizes of the others depend on them. */
    KS,
    OFFSETS,
    STARTS,
    LENGTHS,
    MASK_ROWS,
    /* Inputs and outputs that may travel as references. */
    DATA,
    MASK,
    IDS,
    INDICES,
    VALUES,
    ARRAYS
};

struct topk_arguments {
    const void *data;
    struct rows rows;
    int64_t k;
    const gputopk_options *given;
    size_t given_size;

    /* From prepare() on. */
    gputopk_options options;
    struct array arrays[ARRAYS];
    struct winners_form form;
};

static const struct sized_type options_type = {"options", SIZE_THROUGH(gputopk_options, values),
                                               sizeof(gputopk_options)};

static gputopk_status check(struct topk_arguments *topk, struct failure *failure)
{
    const gputopk_options *options = &topk->options;
    topk->rows.n = options->offsets ? 0 : topk->rows.n;
    topk->k = options->ks ? 0 : topk->k;
    topk->form.index_dtype = options->index_dtype;
    if (options_check(&topk_schema, options, failure) ||
        rows_check(&topk->rows, options->row_stride, &topk->form.index_dtype, failure) ||
        option_check_count("k", topk->k, failure)) {
        return failure->status;
    }
    if (options->offsets && (options->row_stride || options->mask)) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: cannot be used with offsets",
                           options->mask ? "mask" : "row_stride");
    }
    if (options->values && options->indices_only) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "values: must be NULL with indices_only");
    }
    if (options->packed && (options->indices || options->values)) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must be NULL with packed",
                           options->indices ? "indices" : "values");
    }
    return GPUTOPK_OK;
}

static void name_arrays(struct topk_arguments *topk)
{
    static const char *const names[ARRAYS] = {"ks",   "offsets", "starts", "lengths", "mask_rows",
                                              "data", "mask",    "ids",    "indices", "values"};
    const gputopk_options *options = &topk->options;
    const void *addresses[ARRAYS] = {options->ks,        options->offsets, options->starts, options->lengths,
                                     options->mask_rows, topk->data,       options->mask,   options->ids,
                                     options->indices,   options->values};
    for (size_t i = 0; i < ARRAYS; i++) {
        topk->arrays[i] = (struct array){names[i], addresses[i], .is_output = i >= INDICES,
                                         .reach = i >= DATA ? rows_reach(options->backend) : REACH_NOWHERE};
    }
}

static gputopk_status measure_lists(struct topk_arguments *topk, struct failure *failure)
{
    for (size_t i = 0; i < DATA; i++) {
        if (topk->arrays[i].address &&
            array_measure(&topk->arrays[i], topk->rows.count, 1, i == OFFSETS, sizeof(int64_t), failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_ragged(struct topk_arguments *topk, struct failure *failure)
{
    struct rows *rows = &topk->rows;
    const int64_t *offsets = topk->arrays[OFFSETS].host;
    if (option_check_offsets("offsets", offsets, rows->count, failure)) {
        return failure->status;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        int64_t length = offsets[row + 1] - offsets[row];
        rows->n = length > rows->n ? length : rows->n;
    }
    int64_t elements = offsets[rows->count];
    if (array_measure(&topk->arrays[DATA], 1, elements, 0, gputopk_dtype_size(rows->dtype), failure) ||
        (topk->options.ids && array_measure(&topk->arrays[IDS], 1, elements, 0, sizeof(int64_t), failure))) {
        return failure->status;
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_dense(struct topk_arguments *topk, struct failure *failure)
{
    const gputopk_options *options = &topk->options;
    const struct rows *rows = &topk->rows;
    struct array *arrays = topk->arrays;
    if (rows_measure(rows, options->row_stride, &arrays[DATA], failure) ||
        rows_measure_mask(rows, options->mask_per_row, arrays[MASK_ROWS].host, &arrays[MASK], failure) ||
        (options->ids && array_measure(&arrays[IDS], options->ids_per_row ? rows->count : 1, rows->n, 0,
                                       sizeof(int64_t), failure))) {
        return failure->status;
    }
    return GPUTOPK_OK;
}

static gputopk_status measure_result(struct topk_arguments *topk, struct failure *failure)
{
    const gputopk_options *options = &topk->options;
    const int64_t *ks = topk->arrays[KS].host;
    int64_t k = topk->k;
    for (int64_t row = 0; ks && row < topk->rows.count; row++) {
        k = ks[row] > k ? ks[row] : k;
    }
    struct winners_form *form = &topk->form;
    *form = (struct winners_form){
        .rows = topk->rows.count,
        .k = k < topk->rows.n ? k : topk->rows.n,
        .dtype = options->value_dtype ? options->value_dtype : topk->rows.dtype,
        .index_dtype = form->index_dtype,
        .has_values = !options->indices_only,
        .has_ids = options->ids != NULL,
        .has_logsumexp = options->logsumexp,
        .is_packed = options->packed,
        .indices = &topk->arrays[INDICES],
        .values = &topk->arrays[VALUES],
    };
    for (size_t i = INDICES; i < ARRAYS; i++) {
        size_t width = gputopk_dtype_size(i == INDICES ? form->index_dtype : form->dtype);
        if (topk->arrays[i].address &&
            array_measure(&topk->arrays[i], form->rows, form->k, 0, width, failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status prepare(struct call *call, struct failure *failure)
{
    struct topk_arguments *topk = call->arguments;
    if (sized_copy(&options_type, &topk->options, topk->given, topk->given_size, failure) ||
        check(topk, failure)) {
        return failure->status;
    }
    name_arrays(topk);
    call->arrays = topk->arrays;
    call->array_count = ARRAYS;
    if (measure_lists(topk, failure) || call_hold(call, 0, DATA, failure) ||
        (topk->options.offsets ? measure_ragged : measure_dense)(topk, failure) ||
        array_require(&topk->arrays[DATA], failure) || measure_result(topk, failure)) {
        return failure->status;
    }
    return call_hold(call, DATA, ARRAYS, failure);
}

static void encode(const void *arguments, struct outgoing *request)
{
    const struct topk_arguments *topk = arguments;
    writer_string(encode_field(request, "dtype"), name_of(NAMES_DTYPE, topk->rows.dtype));
    if (!topk->options.offsets) {
        rows_encode_shape(&topk->rows, request);
    }
    if (!topk->options.ks) {
        msgpack_pack_int64(&encode_field(request, "k")->packer, topk->k);
    }
    encode_options(request, &topk_schema, &topk->options);
    encode_outputs(request, &topk->arrays[INDICES], ARRAYS - INDICES);
    for (size_t i = 0; i < INDICES; i++) {
        if (topk->arrays[i].address || i == DATA) {
            encode_array(encode_field(request, i == KS ? "k" : topk->arrays[i].name), &topk->arrays[i]);
        }
    }
}

static int64_t spin_us(struct call *call)
{
    const struct topk_arguments *topk = call->arguments;
    return rows_spin_us(call->client, &topk->arrays[DATA], topk->options.backend);
}

static gputopk_status read_result(void *context, struct span bytes, struct failure *failure)
{
    struct call *call = context;
    const struct topk_arguments *topk = call->arguments;
    gputopk_status status = replies_read_winners(bytes, &topk->form, &call->result, failure);
    if (status == GPUTOPK_OK) {
        call->result->transport = array_transport(&topk->arrays[DATA]);
        call->client->last_backend = call->result->backend;
    }
    return status;
}

static const struct call_method method = {
    {"topk", .may_repeat = true, read_result}, sizeof(struct topk_arguments), prepare, encode, spin_us};

gputopk_status gputopk_topk_sized(gputopk_client *client, const void *data, gputopk_dtype dtype, int64_t rows,
                                  int64_t n, int64_t k, const gputopk_options *options, size_t options_size,
                                  gputopk_result **result)
{
    struct topk_arguments topk = {data, {dtype, rows, n}, k, options, .given_size = options_size};
    return pipeline_call(client, &method, &topk, result);
}

gputopk_status gputopk_submit_sized(gputopk_client *client, const void *data, gputopk_dtype dtype,
                                    int64_t rows, int64_t n, int64_t k, const gputopk_options *options,
                                    size_t options_size, uint64_t tag)
{
    const struct topk_arguments topk = {data, {dtype, rows, n}, k, options, .given_size = options_size};
    return pipeline_submit(client, &method, &topk, tag);
}
