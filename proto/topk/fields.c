/* The fields of topk. The commonest come first, since a key is looked for in this order. A new one goes at
 * the end, and needs a constant in enum topk_field only if code refers to it. */
#include "proto/topk/decoder.h"

#include <gputopk/client.h>

/* From a member of gputopk_options to one of struct topk. */
#define SCALAR(what, from, to)                                                                               \
    .kind = SCALAR_##what, .option = MEMBER(gputopk_options, from), .decoded = MEMBER(struct topk, to)

#define NARROW_FLOATS                                                                                        \
    (BIT(GPUTOPK_FLOAT16) | BIT(GPUTOPK_BFLOAT16) | BIT(GPUTOPK_FLOAT8_E4M3FN) | BIT(GPUTOPK_FLOAT8_E5M2))

static const struct field fields[] = {
    [FIELD_DATA] = FIELD("data"),
    [FIELD_DTYPE] = {NAMED("dtype"), .kind = SCALAR_NAME, .names = NAMES_DTYPE,
                     .decoded = MEMBER(struct topk, job.dtype)},
    [FIELD_SHAPE] = FIELD("shape"),
    [FIELD_K] = FIELD("k"),
    [FIELD_SMALLEST] = {NAMED("smallest"), SCALAR(BOOLEAN, smallest, job.smallest), .flag = "smallest",
                        .letter = 's', .help = "select the smallest in place of the largest"},
    [FIELD_TIE_BREAK] = {NAMED("tie_break"), SCALAR(NAME, tie_break, job.tie_break), .names = NAMES_TIE_BREAK,
                         .flag = "tie-break", .argument = "RULE",
                         .help = "prefer_smaller_index (default), prefer_larger_index or unspecified"},
    [FIELD_DETERMINISM] = {NAMED("determinism"), SCALAR(NAME, determinism, determinism),
                           .names = NAMES_DETERMINISM, .flag = "determinism", .argument = "LEVEL",
                           .help = "gpu_to_gpu (default), run_to_run or not_guaranteed"},
    [FIELD_OUTPUT_ORDERING] = {NAMED("output_ordering"), SCALAR(NAME, ordering, job.ordering),
                               .names = NAMES_ORDERING, .flag = "output-ordering", .argument = "NAME",
                               .help = "stable_sorted (default), ranked, sorted, unsorted or by_index"},
    [FIELD_NAN] = {NAMED("nan"), SCALAR(NAME, nan, job.nan), .names = NAMES_NAN, .flag = "nan",
                   .argument = "RULE", .help = "greatest (default), last, omit or raise"},
    [FIELD_INDICES_ONLY] = {NAMED("indices_only"), SCALAR(BOOLEAN, indices_only, indices_only),
                            .flag = "indices-only", .help = "leave the values out"},
    [FIELD_INDEX_DTYPE] = {NAMED("index_dtype"), SCALAR(NAME, index_dtype, job.index_dtype),
                           .names = NAMES_DTYPE, .refused = ~(BIT(GPUTOPK_INT64) | BIT(GPUTOPK_INT32)),
                           .wanted = "int64 or int32", .flag = "index-dtype", .argument = "TYPE",
                           .help = "int64 (default) or int32"},
    [FIELD_BACKEND] = {NAMED("backend"), SCALAR(NAME, backend, base.backend), .names = NAMES_BACKEND,
                       .flag = "backend", .argument = "NAME", .help = "auto (default), gpu or cpu"},
    [FIELD_TIMEOUT_MS] = {NAMED("timeout_ms"), SCALAR(NATURAL, timeout_ms, base.timeout_ms)},
    [FIELD_ROW_STRIDE] = {NAMED("row_stride"), SCALAR(NATURAL, row_stride, base.row_stride),
                          .flag = "row-stride", .argument = "N",
                          .help = "with --shape, the elements from one row's start to the next"},
    [FIELD_OFFSETS] = FIELD("offsets"),
    [FIELD_STARTS] = FIELD("starts"),
    [FIELD_LENGTHS] = FIELD("lengths"),
    [FIELD_MASK] = FIELD("mask"),
    [FIELD_THRESHOLD] = {NAMED("threshold"), SCALAR(NUMBER, threshold, job.threshold), .flag = "threshold",
                         .argument = "NUMBER", .help = "only elements that rank at least as well may win"},
    [FIELD_MAGNITUDE] = {NAMED("magnitude"), SCALAR(BOOLEAN, magnitude, job.magnitude), .flag = "magnitude",
                         .help = "rank by absolute value"},
    [FIELD_IDS] = FIELD("ids"),
    [FIELD_VALUE_DTYPE] = {NAMED("value_dtype"), SCALAR(NAME, value_dtype, job.value_dtype),
                           .names = NAMES_DTYPE, .refused = NARROW_FLOATS,
                           .wanted = "float32, float64 or an integer dtype", .flag = "value-dtype",
                           .argument = "TYPE",
                           .help = "cast the values to float32, float64 or an integer type, with saturation"},
    [FIELD_VALUE_SCALE] = {NAMED("value_scale"), SCALAR(REAL, value_scale, job.value_scale),
                           .flag = "value-scale", .argument = "NUMBER",
                           .help = "multiply the values by this before that cast"},
    [FIELD_OUT] = FIELD("out"),
    [FIELD_MASK_ROWS] = FIELD("mask_rows"),
    {NAMED("logsumexp"), SCALAR(BOOLEAN, logsumexp, base.logsumexp), .flag = "logsumexp",
     .help = "add each row's log of the sum of exp(x), for log-probabilities"},
    {NAMED("pad"), SCALAR(NAME, pad, job.pad), .names = NAMES_PAD},
    {NAMED("packed"), SCALAR(BOOLEAN, packed, packed), .flag = "packed",
     .help = "put the rows' winners end to end, with no padding"},
};

_Static_assert(sizeof fields / sizeof fields[0] <= SCHEMA_MAX_FIELDS, "the schema is full");

const struct schema topk_schema = {fields, sizeof fields / sizeof fields[0], .is_flat = false};
