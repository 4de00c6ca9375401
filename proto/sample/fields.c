/* The fields of sample, kept as those of topk are. A setting may have a number for each row, and so is no
 * scalar. */
#include "proto/sample/decoder.h"

#include <gputopk/client.h>

/* From a member of gputopk_options to one of struct sample. */
#define SCALAR(what, from, to)                                                                               \
    .kind = SCALAR_##what, .option = MEMBER(gputopk_options, from), .decoded = MEMBER(struct sample, to)

static const struct field fields[] = {
    [FIELD_DATA] = FIELD("data"),
    [FIELD_DTYPE] = {NAMED("dtype"), .kind = SCALAR_NAME, .names = NAMES_DTYPE, .refused = ~LOGIT_DTYPES,
                     .wanted = LOGIT_DTYPE_NAMES, .decoded = MEMBER(struct sample, job.dtype)},
    [FIELD_SHAPE] = FIELD("shape"),
    [FIELD_K] = FIELD("k"),
    [FIELD_TEMPERATURE] = FIELD("temperature"),
    [FIELD_TOP_P] = FIELD("top_p"),
    [FIELD_MIN_P] = FIELD("min_p"),
    [FIELD_SEED] = FIELD("seed"),
    [FIELD_STEP] = FIELD("step"),
    [FIELD_UNIFORM] = FIELD("uniform"),
    [FIELD_MASK] = FIELD("mask"),
    [FIELD_MASK_ROWS] = FIELD("mask_rows"),
    {NAMED("logsumexp"), SCALAR(BOOLEAN, logsumexp, base.logsumexp), .flag = "logsumexp",
     .help = "add each row's log of the sum of exp(x), for log-probabilities"},
    {NAMED("tie_break"), SCALAR(NAME, tie_break, job.tie_break), .names = NAMES_TIE_BREAK,
     .flag = "tie-break", .argument = "RULE",
     .help = "prefer_smaller_index (default) or prefer_larger_index"},
    {NAMED("index_dtype"), SCALAR(NAME, index_dtype, job.index_dtype), .names = NAMES_DTYPE,
     .refused = ~(BIT(GPUTOPK_INT64) | BIT(GPUTOPK_INT32)), .wanted = "int64 or int32", .flag = "index-dtype",
     .argument = "TYPE", .help = "int64 (default) or int32"},
    {NAMED("backend"), SCALAR(NAME, backend, base.backend), .names = NAMES_BACKEND, .flag = "backend",
     .argument = "NAME", .help = "auto (default), gpu or cpu"},
    {NAMED("timeout_ms"), SCALAR(NATURAL, timeout_ms, base.timeout_ms)},
    {NAMED("row_stride"), SCALAR(NATURAL, row_stride, base.row_stride), .flag = "row-stride", .argument = "N",
     .help = "with --shape, the elements from one row's start to the next"},
};

_Static_assert(sizeof fields / sizeof fields[0] <= SCHEMA_MAX_FIELDS, "the schema is full");

const struct schema sample_schema = {fields, sizeof fields / sizeof fields[0], .is_flat = false};
