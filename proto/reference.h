/* A range of a region that a request names in place of bytes. */
#ifndef PROTO_REFERENCE_H
#define PROTO_REFERENCE_H

#include "proto/request.h"

#define TOPK_HOST (-1) /* in place of a GPU's number */

struct reference {
    bool present;
    uint64_t region;
    uint64_t offset;
    uint64_t size;
};

/* An attached region, as binding needs to see it. */
struct region_view {
    void *base; /* a host or device address; NULL if the connection has no such region */
    uint64_t size;
    int device;        /* the GPU that it lies on, or TOPK_HOST */
    uint64_t identity; /* the same for two regions of one memory, such as a memfd that was attached twice */
};

/* What failures call a field that holds a reference, and the fields of that. */
struct reference_names {
    const char *name, *region, *offset, *size;
};

#define REFERENCE_NAMES(name) name, name ".region", name ".offset", name ".size"

struct value;

/* Both return false, having filled in `failure`, for a reference that will not do. */
bool reference_read(const struct message *message, const struct value *map,
                    const struct reference_names *names, size_t element_size, struct reference *reference,
                    struct failure *failure);
bool reference_check_bounds(const struct reference *reference, const char *name,
                            const struct region_view *region, struct failure *failure);

/* For two that lie within their regions. */
bool references_overlap(const struct reference *one, const struct region_view *one_region,
                        const struct reference *other, const struct region_view *other_region);

#endif
