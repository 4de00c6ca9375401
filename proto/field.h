/* The fields of a request, as tables. A scalar field is one row, from which come the daemon's decoder
 * (value_read_scalars()), the C client's check and encoder (client/lib/encode.c) and the command line's flag
 * (client/cli/field_flags.c). The row of any other field holds only its name. */
#ifndef PROTO_FIELD_H
#define PROTO_FIELD_H

#include "proto/names.h"

#define SCHEMA_MAX_FIELDS 32

/* What a scalar is on the wire, and in a struct. Zero in the struct is a field that is left out. */
enum scalar_kind {
    SCALAR_NONE,
    SCALAR_BOOLEAN, /* uint32_t */
    SCALAR_NAME,    /* uint32_t, one of the field's `names` */
    SCALAR_NATURAL, /* an integer of 0 or more: uint64_t once decoded, and 32 or 64 bits in the client */
    SCALAR_NUMBER,  /* gputopk_number, not NaN */
    SCALAR_REAL     /* double, not NaN */
};

/* A member of a struct. Its size is 0 where there is none. */
struct member {
    const char *name;
    size_t offset;
    size_t size;
};

#define MEMBER(type, member)                                                                                 \
    {                                                                                                        \
#member, offsetof(type, member), sizeof(((type *)0)->member)                                         \
    }

struct field {
    const char *name;
    size_t name_size;

    char letter; /* of its short flag, if it has one */
    enum scalar_kind kind;
    enum name_set names;
    uint32_t refused;      /* a bit for each of `names` that the field cannot have */
    const char *wanted;    /* the others, in words, if there are such bits */
    struct member decoded; /* of the daemon's decoded request */
    struct member option;  /* of the C client's options */

    const char *flag;     /* on the command line; NULL for none */
    const char *argument; /* its name in --help; NULL for a boolean */
    const char *help;
};

#define NAMED(text) .name = (text), .name_size = sizeof(text) - 1
#define FIELD(text)                                                                                          \
    {                                                                                                        \
        NAMED(text)                                                                                          \
    }

/* The fields that a map may have. */
struct schema {
    const struct field *fields;
    size_t count;
    bool is_flat; /* no field is a list or a map, so none is worth the time of passing over it */
};

/* Its scalars lead from a gputopk_options to a struct topk. */
extern const struct schema topk_schema;

/* And these, from a gputopk_options to a struct sample. */
extern const struct schema sample_schema;

#endif
