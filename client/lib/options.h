/* A caller's arguments, and the scalars of its options as a method's schema describes them.
 *
 * The library checks only what has no form on the wire, or decides how many bytes are read or written. The
 * rest is the daemon's to judge. `name` is the argument's in the public header. */
#ifndef CLIENT_LIB_OPTIONS_H
#define CLIENT_LIB_OPTIONS_H

#include "proto/collection/settings.h"
#include "proto/failure.h"
#include "proto/field.h"

/* The row of a schema for a member of `type` that has its field's name. */
#define OPTION(type, member, what) NAMED(#member), .kind = SCALAR_##what, .option = MEMBER(type, member)

/* The value of a field's option. It is no number if that has its default, or if there is no such option. */
static inline gputopk_number option_get(const struct field *field, const void *options)
{
    const char *member = (const char *)options + field->option.offset;
    gputopk_number number = {GPUTOPK_DTYPE_NONE, {.u64 = 0}};
    if (field->option.size == sizeof(uint32_t)) {
        number.as.u64 = *(const uint32_t *)member;
        number.dtype = number.as.u64 ? GPUTOPK_UINT64 : GPUTOPK_DTYPE_NONE;
    } else if (field->option.size == sizeof number) {
        number = *(const gputopk_number *)member;
    } else if (field->option.size && field->kind == SCALAR_REAL) {
        number.as.f64 = *(const double *)member;
        number.dtype = number.as.f64 != 0 ? GPUTOPK_FLOAT64 : GPUTOPK_DTYPE_NONE;
    } else if (field->option.size) {
        number.as.i64 = *(const int64_t *)member;
        number.dtype = number.as.i64 ? GPUTOPK_INT64 : GPUTOPK_DTYPE_NONE;
    }
    return number;
}

gputopk_status options_check(const struct schema *schema, const void *options, struct failure *failure);

gputopk_status option_check_constant(const char *name, enum name_set set, uint32_t value,
                                     struct failure *failure);
gputopk_status option_check_number(const char *name, gputopk_number number, struct failure *failure);
gputopk_status option_check_count(const char *name, int64_t count, struct failure *failure);

/* `rows` + 1 positions that start at 0 and never fall. */
gputopk_status option_check_offsets(const char *name, const int64_t *offsets, int64_t rows,
                                    struct failure *failure);

/* A list with at most an entry for each attribute that a collection may have. */
gputopk_status option_check_attribute_count(const char *name, const void *list, int64_t count,
                                            struct failure *failure);

/* The name of a collection or an attribute. */
gputopk_status option_copy_name(const char *name, const char *text, struct collection_name *copy,
                                struct failure *failure);

#endif
