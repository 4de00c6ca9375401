/* What the decoders of this folder share. A function that returns false has filled in the `failure`. */
#ifndef PROTO_COLLECTION_READER_H
#define PROTO_COLLECTION_READER_H

#include "proto/collection/requests.h"
#include "proto/value.h"

#define STORED_DTYPES (1U << GPUTOPK_FLOAT32 | 1U << GPUTOPK_FLOAT16 | 1U << GPUTOPK_BFLOAT16)

/* The row of the field `dtype` that goes with vectors. */
#define VECTORS_DTYPE(type, member)                                                                          \
    NAMED("dtype"), .kind = SCALAR_NAME, .names = NAMES_DTYPE,                                               \
                    .refused = ~(STORED_DTYPES | 1U << GPUTOPK_FLOAT64),                                     \
                    .wanted = "float16, bfloat16, float32 or float64", .decoded = MEMBER(type, member)

struct reader {
    const struct message *message;
    uint8_t *workspace; /* what is left of it */
    struct failure *failure;
};

/* Finds the method's fields, and stores the scalars among them in `request`. The first is `collection`. */
bool read_fields(const struct reader *reader, const char *method, const struct schema *schema,
                 struct value *values, void *request, struct collection_name *collection);

void *reader_take(struct reader *reader, size_t size);

/* Reads a map's next key, which must be a name, and its value. The cursor is left at the key after. */
bool read_entry(const struct reader *reader, struct cursor *cursor, const char *field,
                struct collection_name *key, struct value *value);

/* `field` is what a failure calls the value. */
bool read_name(const struct reader *reader, const struct value *value, const char *field,
               struct collection_name *name);
bool read_integer(const struct reader *reader, const struct value *value, const char *field,
                  int64_t *integer);
bool read_integers(struct reader *reader, const struct value *value, const char *field,
                   struct integers *integers);

/* The same, but put in rising order and without repeats. */
bool read_set(struct reader *reader, const struct value *value, const char *field, struct integers *set);

/* Its dtype has been read already. */
bool read_vectors(struct reader *reader, const struct value *value, const struct reference_names *names,
                  struct vectors *vectors);
bool vectors_fit(struct vectors *vectors, uint32_t dimension, struct failure *failure);

/* Fails for an attribute that the settings lack. */
bool find_attribute(const struct collection_settings *settings, const char *field,
                    const struct collection_name *name, uint32_t *place, struct failure *failure);

/* `where`, `allow` and `exclude`. */
bool read_where(struct reader *reader, const struct value *where, struct search_request *request);
bool read_allow(struct reader *reader, const struct value *allow, struct search_request *request);
bool read_exclude(struct reader *reader, const struct value *exclude, struct search_request *request);

/* Fails, with too_large, for a reply of more bytes than the limit or than a bin can hold. */
bool check_reply_size(double size, uint64_t limit, const char *advice, struct failure *failure);

#endif
