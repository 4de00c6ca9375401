/* What the decoders of topk and sample share. A step that returns false has filled in the decoder's failure.
 * A `field` is a place in the method's schema. */
#ifndef PROTO_ROWS_DECODER_H
#define PROTO_ROWS_DECODER_H

#include "proto/rows.h"
#include "proto/value.h"

/* The first rows of both schemas. */
enum { FIELD_DATA, FIELD_DTYPE, FIELD_SHAPE, FIELD_K, SHARED_FIELDS };

#define NO_FIELD SIZE_MAX
#define BIT(value) (UINT32_C(1) << (value))

/* The dtypes that logsumexp and sampling take. */
#define LOGIT_DTYPES                                                                                         \
    (BIT(GPUTOPK_FLOAT16) | BIT(GPUTOPK_BFLOAT16) | BIT(GPUTOPK_FLOAT32) | BIT(GPUTOPK_FLOAT64))
#define LOGIT_DTYPE_NAMES "float16, bfloat16, float32 or float64"

/* What is particular to a method. */
struct rows_method {
    const char *name;
    const struct schema *schema;
    size_t offsets, mask, mask_rows; /* its fields of these names; the first may be NO_FIELD */
    uint32_t unread_fields;          /* a bit for each array whose contents the decoder does not look at */
    unsigned max_arrays;             /* that one request can have in the workspace */
    bool has_real_data;              /* plain data are float64, even if all are integers */
    const char *smaller_reply;       /* how to get one, for a failure */
};

/* The rows, as both kinds of job describe them. */
struct rows {
    const void *data; /* NULL if it lies in a region, as `mask` is too */
    uint32_t dtype;
    int64_t count;
    int64_t n;
    int64_t stride;
    const int64_t *offsets;
    int64_t packed_size;

    const uint32_t *mask;
    int64_t mask_stride;
    const int64_t *mask_rows;
    int64_t mask_count;
};

/* For a gputopk_job or a gputopk_sample_job, whose members have the same names. */
#define ROWS_COPY_TO_JOB(from, job)                                                                          \
    ((job)->data = (from)->data, (job)->dtype = (from)->dtype, (job)->rows = (from)->count,                  \
     (job)->n = (from)->n, (job)->row_stride = (from)->stride, (job)->offsets.data = (from)->offsets,        \
     (job)->packed_size = (from)->packed_size, (job)->mask = (from)->mask,                                   \
     (job)->mask_stride = (from)->mask_stride, (job)->mask_rows.data = (from)->mask_rows,                    \
     (job)->mask_count = (from)->mask_count)

struct decoder {
    const struct rows_method *method;
    const struct message *message;
    struct rows_request *request;
    struct failure *failure;
    uint8_t *workspace;
    struct value values[SCHEMA_MAX_FIELDS];
    struct rows rows;
    size_t element_size; /* of data that are bytes or a reference */
};

/* An array of the request. */
struct array {
    const void *bytes; /* aligned; NULL if it lies in a region */
    uint64_t size;     /* in bytes */
};

static inline bool decoder_has(const struct decoder *decoder, size_t field)
{
    return field != NO_FIELD && value_is_present(&decoder->values[field]);
}

static inline const char *decoder_name(const struct decoder *decoder, size_t field)
{
    return decoder->method->schema->fields[field].name;
}

/* Is false, having failed as value_refuse() does. */
static inline bool decoder_refuse(struct decoder *decoder, size_t field, const char *wanted)
{
    value_refuse(&decoder->values[field], decoder_name(decoder, field), wanted, decoder->failure);
    return false;
}

/* Sizes that a client chooses saturate, and so fail whichever check comes next. */
static inline uint64_t saturating_multiply(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* decoder.c: before decoding, and its first steps. */

size_t rows_workspace_size(const struct rows_method *method, const struct message *message);
bool rows_is_slow_to_decode(const struct rows_method *method, const struct message *message);

/* Finds the fields' values, and stores the scalars in `decoded`, the method's own struct. */
bool decode_fields(struct decoder *decoder, void *decoded);

/* Sets all of `rows` but the masks, and the request's form and shape. `dtype` is the one that was given. */
bool decode_data(struct decoder *decoder, uint32_t dtype);
bool decode_plain_data(struct decoder *decoder); /* plain.c */
bool decode_typed_data(struct decoder *decoder); /* shape.c */

/* Checks that the rows are short enough for `purpose`, which sums their weights. */
bool decoder_check_logits(struct decoder *decoder, const char *purpose);

bool decode_masks(struct decoder *decoder); /* mask.c */

/* arrays.c: the forms that an array can come in. */

/* Takes aligned memory from the workspace; rows_workspace_size() has allowed for it. */
void *decoder_take(struct decoder *decoder, size_t size);

/* The contents of a field that is bytes, aligned. */
const void *decoder_payload(struct decoder *decoder, size_t field);

/* Checks that `size` bytes of a field are whole elements. */
bool decoder_check_whole(struct decoder *decoder, size_t field, uint64_t size, size_t element_size);

/* Checks that the `count` entries of a field are one for each row. */
bool decoder_check_count(struct decoder *decoder, size_t field, uint64_t count);

/* Reads a field that is bytes, or a reference for `slot` that begins on an element. */
bool decode_bytes(struct decoder *decoder, size_t field, enum rows_slot slot, size_t element_size,
                  struct array *array);

/* Reads a field that is a flat list of integers, or bytes of int64. */
bool decode_integers(struct decoder *decoder, size_t field, const int64_t **integers, uint64_t *count);

/* The same, with an integer of `least` or more for each row. `greatest` is never below `least`. */
bool decode_column(struct decoder *decoder, size_t field, int64_t least, const int64_t **integers,
                   int64_t *greatest);

bool decode_reference(struct decoder *decoder, const struct value *map, enum rows_slot slot,
                      size_t element_size);

/* How a failure names a slot, such as "out.indices". */
const char *rows_slot_name(enum rows_slot slot);

/* bind.c: sets addresses[slot] for each reference that is present, and leaves the others as they are. */
gputopk_status rows_bind(const struct rows_request *request, const struct region_view regions[ROWS_SLOTS],
                         const void *addresses[ROWS_SLOTS], struct failure *failure);

#endif
