#include "proto/names.h"

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])

static const char *const dtypes[] = {
    [GPUTOPK_FLOAT16] = "float16",
    [GPUTOPK_BFLOAT16] = "bfloat16",
    [GPUTOPK_FLOAT32] = "float32",
    [GPUTOPK_FLOAT64] = "float64",
    [GPUTOPK_FLOAT8_E4M3FN] = "float8_e4m3fn",
    [GPUTOPK_FLOAT8_E5M2] = "float8_e5m2",
    [GPUTOPK_INT8] = "int8",
    [GPUTOPK_INT16] = "int16",
    [GPUTOPK_INT32] = "int32",
    [GPUTOPK_INT64] = "int64",
    [GPUTOPK_UINT8] = "uint8",
    [GPUTOPK_UINT16] = "uint16",
    [GPUTOPK_UINT32] = "uint32",
    [GPUTOPK_UINT64] = "uint64",
};

static const char *const short_dtypes[COUNT(dtypes)] = {
    [GPUTOPK_FLOAT16] = "f16", [GPUTOPK_BFLOAT16] = "bf16", [GPUTOPK_FLOAT32] = "f32",
    [GPUTOPK_FLOAT64] = "f64", [GPUTOPK_INT8] = "i8",       [GPUTOPK_INT16] = "i16",
    [GPUTOPK_INT32] = "i32",   [GPUTOPK_INT64] = "i64",     [GPUTOPK_UINT8] = "u8",
    [GPUTOPK_UINT16] = "u16",  [GPUTOPK_UINT32] = "u32",    [GPUTOPK_UINT64] = "u64",
};

static const char *const tie_breaks[] = {
    [GPUTOPK_PREFER_SMALLER_INDEX] = "prefer_smaller_index",
    [GPUTOPK_PREFER_LARGER_INDEX] = "prefer_larger_index",
    [GPUTOPK_TIE_BREAK_UNSPECIFIED] = "unspecified",
};

static const char *const determinisms[] = {
    [GPUTOPK_GPU_TO_GPU] = "gpu_to_gpu",
    [GPUTOPK_RUN_TO_RUN] = "run_to_run",
    [GPUTOPK_NOT_GUARANTEED] = "not_guaranteed",
};

static const char *const orderings[] = {
    [GPUTOPK_STABLE_SORTED] = "stable_sorted", [GPUTOPK_RANKED] = "ranked",     [GPUTOPK_SORTED] = "sorted",
    [GPUTOPK_UNSORTED] = "unsorted",           [GPUTOPK_BY_INDEX] = "by_index",
};

static const char *const nan_rules[] = {
    [GPUTOPK_NAN_GREATEST] = "greatest",
    [GPUTOPK_NAN_OMIT] = "omit",
    [GPUTOPK_NAN_RAISE] = "raise",
    [GPUTOPK_NAN_LAST] = "last",
};

static const char *const pads[] = {
    [GPUTOPK_PAD_ZERO] = "zero",
    [GPUTOPK_PAD_WORST] = "worst",
};

static const char *const backends[] = {
    [GPUTOPK_BACKEND_AUTO] = "auto",
    [GPUTOPK_BACKEND_GPU] = "gpu",
    [GPUTOPK_BACKEND_CPU] = "cpu",
};

static const char *const metrics[] = {
    [GPUTOPK_DOT] = "dot",
    [GPUTOPK_COSINE] = "cosine",
    [GPUTOPK_L2] = "l2",
};

#define STATUS_NAME(constant, name) name,
static const char *const statuses[] = {GPUTOPK_STATUSES(STATUS_NAME)};

/* The values from `first` up to `end` have names. */
static const struct set {
    const char *const *names;
    const char *const *short_names;
    uint32_t first;
    uint32_t end;
} sets[] = {
    [NAMES_DTYPE] = {dtypes, short_dtypes, GPUTOPK_FLOAT16, COUNT(dtypes)},
    [NAMES_TIE_BREAK] = {tie_breaks, NULL, GPUTOPK_PREFER_SMALLER_INDEX, COUNT(tie_breaks)},
    [NAMES_DETERMINISM] = {determinisms, NULL, 0, COUNT(determinisms)},
    [NAMES_ORDERING] = {orderings, NULL, 0, COUNT(orderings)},
    [NAMES_NAN] = {nan_rules, NULL, 0, COUNT(nan_rules)},
    [NAMES_PAD] = {pads, NULL, 0, COUNT(pads)},
    [NAMES_BACKEND] = {backends, NULL, 0, COUNT(backends)},
    [NAMES_METRIC] = {metrics, NULL, GPUTOPK_DOT, COUNT(metrics)},
    [NAMES_STATUS] = {statuses, NULL, 0, COUNT(statuses)},
};

/* Not strncasecmp(), which follows the locale of whatever program has loaded the client. */
static bool spells(const char *name, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        int letter = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
        if (!name[i] || name[i] != letter) {
            return false;
        }
    }
    return !name[size];
}

const char *name_of(enum name_set set, uint32_t value)
{
    return value >= sets[set].first && value < sets[set].end ? sets[set].names[value] : NULL;
}

bool name_parse(enum name_set set, const char *text, size_t size, uint32_t *value)
{
    for (uint32_t i = sets[set].first; i < sets[set].end; i++) {
        const char *short_name = sets[set].short_names ? sets[set].short_names[i] : NULL;
        if (spells(sets[set].names[i], text, size) || (short_name && spells(short_name, text, size))) {
            *value = i;
            return true;
        }
    }
    return false;
}

struct name_list name_list(enum name_set set)
{
    struct name_list list = {""};
    size_t length = 0;
    for (uint32_t i = sets[set].first; i < sets[set].end && length < sizeof list.text; i++) {
        const char *joint = i + 1 == sets[set].end ? " or " : ", ";
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%s", length ? joint : "",
                                   sets[set].names[i]);
    }
    return list;
}
