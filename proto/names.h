/* How dtypes, options and statuses are spelt, on the wire and on the command line. */
#ifndef PROTO_NAMES_H
#define PROTO_NAMES_H

#include <gputopk/types.h>

#include <stdbool.h>

/* Each set names the values of one enumeration of <gputopk/types.h>. */
enum name_set {
    NAMES_DTYPE,
    NAMES_TIE_BREAK,
    NAMES_DETERMINISM,
    NAMES_ORDERING,
    NAMES_NAN,
    NAMES_PAD,
    NAMES_BACKEND,
    NAMES_METRIC,
    NAMES_STATUS
};

struct name_list {
    char text[200];
};

/* A value's name, the long one for a dtype. NULL if it has none, as GPUTOPK_DTYPE_NONE and
 * GPUTOPK_TIE_BREAK_DEFAULT do not. */
const char *name_of(enum name_set set, uint32_t value);

/* Finds the value that `size` bytes name, in any letter case; dtypes also have short names such as "f32". */
bool name_parse(enum name_set set, const char *text, size_t size, uint32_t *value);

/* All of a set's names as "a, b or c", for a message. */
struct name_list name_list(enum name_set set);

#endif
