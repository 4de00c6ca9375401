#include "client/lib/options.h"

#include "proto/text.h"

#include <inttypes.h>
#include <string.h>

gputopk_status option_check_constant(const char *name, enum name_set set, uint32_t value,
                                     struct failure *failure)
{
    if (name_of(set, value)) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must be the constant for %s, got %" PRIu32,
                       name, name_list(set).text, value);
}

gputopk_status option_check_number(const char *name, gputopk_number number, struct failure *failure)
{
    /* A number without its dtype is a mistake, which must not pass for none. */
    if ((number.dtype || number.as.u64) && number.dtype != GPUTOPK_FLOAT64 && number.dtype != GPUTOPK_INT64 &&
        number.dtype != GPUTOPK_UINT64) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "%s: its dtype must be GPUTOPK_FLOAT64, GPUTOPK_INT64 or GPUTOPK_UINT64", name);
    }
    return GPUTOPK_OK;
}

gputopk_status option_check_count(const char *name, int64_t count, struct failure *failure)
{
    if (count >= 0) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must be 0 or more, got %" PRId64, name, count);
}

gputopk_status option_check_offsets(const char *name, const int64_t *offsets, int64_t rows,
                                    struct failure *failure)
{
    if (offsets[0] != 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must start at 0, got %" PRId64, name,
                           offsets[0]);
    }
    for (int64_t row = 0; row < rows; row++) {
        if (offsets[row + 1] < offsets[row]) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                               "%s: must never fall, but row %" PRId64 " runs from %" PRId64 " to %" PRId64,
                               name, row, offsets[row], offsets[row + 1]);
        }
    }
    return GPUTOPK_OK;
}

gputopk_status option_copy_name(const char *name, const char *text, struct collection_name *copy,
                                struct failure *failure)
{
    if (!text) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must not be NULL", name);
    }
    if (collection_name_set(copy, text, strlen(text))) {
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                       "%s: a name must be 1 to %d of A-Z, a-z, 0-9, _ and -, got %s", name,
                       COLLECTION_MAX_NAME, text_quote(text, strlen(text)).text);
}

gputopk_status option_check_attribute_count(const char *name, const void *list, int64_t count,
                                            struct failure *failure)
{
    if (count < 0 || count > COLLECTION_MAX_ATTRIBUTES) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must have 0 to %d entries, got %" PRId64,
                           name, COLLECTION_MAX_ATTRIBUTES, count);
    }
    if (count > 0 && !list) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must not be NULL", name);
    }
    return GPUTOPK_OK;
}

gputopk_status options_check(const struct schema *schema, const void *options, struct failure *failure)
{
    gputopk_status status = GPUTOPK_OK;
    const struct field *end = schema->fields + schema->count;
    for (const struct field *field = schema->fields; field < end && status == GPUTOPK_OK; field++) {
        gputopk_number value = option_get(field, options);
        if (field->kind == SCALAR_NAME && value.dtype) {
            status = option_check_constant(field->option.name, field->names, (uint32_t)value.as.u64, failure);
        } else if (field->kind == SCALAR_NUMBER) {
            status = option_check_number(field->option.name, value, failure);
        }
    }
    return status;
}
