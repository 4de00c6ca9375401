/* Requests as bytes. Nothing here allocates, and no array is copied. */
#ifndef CLIENT_LIB_ENCODE_H
#define CLIENT_LIB_ENCODE_H

#include "client/lib/array.h"
#include "proto/collection/settings.h"
#include "proto/field.h"
#include "proto/writer.h"

#define OUTGOING_TEXT_SIZE 896                              /* a topk with every field at its longest fits */
#define OUTGOING_MAX_ARRAYS (COLLECTION_MAX_ATTRIBUTES + 2) /* and so do the arrays of any upsert */

/* A request in fragments, ready for sendmsg(). They point into the struct, which must not move while they are
 * in use, and into the caller's arrays. */
struct outgoing {
    struct writer writer; /* has the fragments */
    int descriptor;       /* borrowed, to go with the first byte; or -1 */
    uint8_t text[OUTGOING_TEXT_SIZE];

    /* Private. */
    uint8_t *field_count; /* within the text */
    struct iovec fragments[WRITER_FRAGMENTS(OUTGOING_MAX_ARRAYS)];
};

/* Begins a request that has no fields yet. Its text goes to `text`: the struct's own, or a larger one. */
void encode_start_in(struct outgoing *outgoing, const char *method, void *text, size_t text_size);

/* Adds a field to the params. The caller gives its value to the writer that is returned. */
struct writer *encode_field(struct outgoing *outgoing, const char *name);

/* Adds a field, unless there is no number. */
void encode_number(struct outgoing *outgoing, const char *name, gputopk_number number);

/* Adds the options of a schema that do not have their default. They have passed options_check(). */
void encode_options(struct outgoing *outgoing, const struct schema *schema, const void *options);

/* Writes a routed array: a reference, or its bytes, which are borrowed. */
void encode_array(struct writer *writer, const struct array *array);

/* Numbers a request that has been begun. */
void encode_id(struct outgoing *outgoing, uint32_t id);

/* Adds the field `out`, if any of them travels as a reference. */
void encode_outputs(struct outgoing *request, const struct array *outputs, size_t count);

#endif
