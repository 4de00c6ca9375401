/* A flag that is given once for each of some attributes, as NAME=TEXT. */
#ifndef CLI_COLLECTION_ATTRIBUTES_H
#define CLI_COLLECTION_ATTRIBUTES_H

#include "proto/collection/settings.h"
#include "proto/flags.h"

struct attribute_flags {
    struct collection_name names[COLLECTION_MAX_ATTRIBUTES];
    const char *texts[COLLECTION_MAX_ATTRIBUTES]; /* they borrow argv */
    uint32_t count;
};

/* Its member is a struct attribute_flags. */
flag_parser attribute_flag;

#endif
