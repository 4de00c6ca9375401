/* Builds a request field by field with msgpack-c, apart from the product's encoders, so that a test can say
 * anything. It aborts if memory runs out. */
#ifndef TESTS_E2E_PARAMS_H
#define TESTS_E2E_PARAMS_H

#include <msgpack.h>

/* Zeroed, it is empty. */
struct params {
    msgpack_sbuffer fields;
    msgpack_packer packer;
    uint32_t count;
};

/* Adds a field's name, and returns the packer for its value. */
msgpack_packer *params_field(struct params *params, const char *name);

void params_int(struct params *params, const char *name, int64_t value);
void params_real(struct params *params, const char *name, double value);
void params_true(struct params *params, const char *name);
void params_text(struct params *params, const char *name, const char *text);
void params_bytes(struct params *params, const char *name, const void *bytes, size_t size);
void params_list(struct params *params, const char *name, const int64_t *integers, size_t count);

/* Adds a map, such as `out`, and empties `inner`. */
void params_map(struct params *params, const char *name, struct params *inner);
void params_reference(struct params *params, const char *name, uint64_t region, uint64_t offset,
                      uint64_t size);

/* Adds fields that are written out, such as "data: [[1, 2.5], []], k: 1, dtype: f32, mask: <0a000000>". A
 * value is a number (nan and inf too), nil, true, false, a word or 'text', <hexadecimal bytes>, a [list] or a
 * {map}. */
void params_parse(struct params *params, const char *text);

/* Appends [0, id, method, [params]] to `out`. NULL params give []. */
void params_pack(const struct params *params, uint32_t id, const char *method, msgpack_sbuffer *out);

/* Leaves it empty. */
void params_free(struct params *params);

/* A map's value for `key`; nil if there is none, or if `map` is no map. */
msgpack_object object_find(msgpack_object map, const char *key);

/* An object as params_parse() would read it, with floats in %g. The caller frees it. */
char *object_format(msgpack_object object);

#endif
