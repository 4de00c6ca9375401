#include "client/lib/result.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT _Alignof(max_align_t)

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

struct result *result_create(enum result_kind kind, struct span *arrays, size_t count,
                             struct failure *failure)
{
    size_t size = aligned(sizeof(struct result));
    for (size_t i = 0; i < count; i++) {
        size += aligned(arrays[i].size);
    }
    struct result *result = malloc(size);
    if (!result) {
        failure_set(failure, GPUTOPK_NO_MEMORY, "no memory for the result");
        return NULL;
    }
    *result = (struct result){.kind = kind, .version = -1, .count = -1, .deleted = -1};
    uint8_t *next = (uint8_t *)result + aligned(sizeof *result);
    for (size_t i = 0; i < count; i++) {
        if (arrays[i].bytes) {
            arrays[i].bytes = memcpy(next, arrays[i].bytes, arrays[i].size);
            next += aligned(arrays[i].size);
        }
    }
    return result;
}

bool result_array_holds(struct span array, uint64_t rows, uint64_t row, size_t width)
{
    size_t size;
    return !__builtin_mul_overflow(rows, row, &size) && !__builtin_mul_overflow(size, width, &size) &&
           size == array.size;
}

gputopk_status result_check_all(const struct result_check *checks, size_t count, struct failure *failure)
{
    for (size_t i = 0; i < count; i++) {
        if (!checks[i].is_right) {
            return failure_set(failure, GPUTOPK_PROTOCOL_ERROR, "%s: the reply does not fit the request",
                               checks[i].key);
        }
    }
    return GPUTOPK_OK;
}

/* NULL reads as a result that has no parts. */
static const struct result *inside(const gputopk_result *result)
{
    static const struct result none = {.version = -1, .count = -1, .deleted = -1};
    return result ? (const struct result *)result : &none;
}

void gputopk_result_free(gputopk_result *result)
{
    if (inside(result)->kind == RESULT_VALUE) {
        gputopk_value_free(inside(result)->value);
    }
    free(result);
}

const gputopk_matches *gputopk_result_matches(const gputopk_result *result)
{
    return inside(result)->kind == RESULT_MATCHES ? &inside(result)->matches : NULL;
}

const gputopk_vectors *gputopk_result_vectors(const gputopk_result *result)
{
    return inside(result)->kind == RESULT_VECTORS ? &inside(result)->vectors : NULL;
}

const gputopk_value *gputopk_result_value(const gputopk_result *result)
{
    return inside(result)->kind == RESULT_VALUE ? inside(result)->value : NULL;
}

int64_t gputopk_result_version(const gputopk_result *result)
{
    return inside(result)->version;
}

int64_t gputopk_result_count(const gputopk_result *result)
{
    return inside(result)->count;
}

int64_t gputopk_result_deleted(const gputopk_result *result)
{
    return inside(result)->deleted;
}
