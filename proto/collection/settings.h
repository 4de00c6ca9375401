/* What a collection is created with, which never changes. */
#ifndef PROTO_COLLECTION_SETTINGS_H
#define PROTO_COLLECTION_SETTINGS_H

#include <gputopk/types.h>

#include <stdbool.h>

enum { COLLECTION_MAX_NAME = 64, COLLECTION_MAX_ATTRIBUTES = 16, COLLECTION_MAX_DIMENSION = 16384 };

/* Of a collection or an attribute. It has passed collection_name_set(), and so is safe in a path, a query, a
 * log and a metric's label. */
struct collection_name {
    char text[COLLECTION_MAX_NAME + 1];
};

struct collection_settings {
    struct collection_name name;
    uint32_t dimension;
    uint32_t metric; /* gputopk_metric */
    uint32_t dtype;  /* GPUTOPK_FLOAT32, GPUTOPK_FLOAT16 or GPUTOPK_BFLOAT16 */
    uint32_t attribute_count;
    struct collection_name attributes[COLLECTION_MAX_ATTRIBUTES];
};

/* Returns false unless the text is 1 to 64 of A-Z, a-z, 0-9, _ and -. */
bool collection_name_set(struct collection_name *name, const char *text, size_t size);

/* The attribute's place among the settings', or -1. */
int collection_find_attribute(const struct collection_settings *settings, const char *name);

static inline size_t collection_vector_size(const struct collection_settings *settings)
{
    return settings->dimension * gputopk_dtype_size(settings->dtype);
}

#endif
