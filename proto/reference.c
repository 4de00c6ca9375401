#include "proto/reference.h"

#include "proto/value.h"

#include <inttypes.h>

bool reference_read(const struct message *message, const struct value *map,
                    const struct reference_names *names, size_t element_size, struct reference *reference,
                    struct failure *failure)
{
    enum { REGION, OFFSET, SIZE, COUNT };
    static const struct field fields[COUNT] = {FIELD("region"), FIELD("offset"), FIELD("size")};
    static const struct schema schema = {fields, COUNT, .is_flat = true};
    if (map->token.kind != TOKEN_MAP) {
        return value_refuse(map, names->name, "a reference {region, offset, size}", failure);
    }
    struct value values[COUNT];
    if (!value_read_fields(message, map, names->name, &schema, values, failure) ||
        !value_read_natural(&values[REGION], names->region, &reference->region, failure) ||
        !value_read_optional(&values[OFFSET], names->offset, &reference->offset, failure) ||
        !value_read_natural(&values[SIZE], names->size, &reference->size, failure)) {
        return false;
    }
    if (reference->offset % element_size) {
        return REFUSE(failure, "%s: must be a multiple of the element's %zu bytes, got %" PRIu64,
                      names->offset, element_size, reference->offset);
    }
    reference->present = true;
    return true;
}

bool reference_check_bounds(const struct reference *reference, const char *name,
                            const struct region_view *region, struct failure *failure)
{
    if (!region->base) {
        return REFUSE(failure, "%s: region %" PRIu64 " is not attached to this connection", name,
                      reference->region);
    }
    if (reference->offset > region->size || reference->size > region->size - reference->offset) {
        return REFUSE(failure,
                      "%s: must lie within the %" PRIu64 " bytes of region %" PRIu64 ", got offset %" PRIu64
                      " and size %" PRIu64,
                      name, region->size, reference->region, reference->offset, reference->size);
    }
    return true;
}

bool references_overlap(const struct reference *one, const struct region_view *one_region,
                        const struct reference *other, const struct region_view *other_region)
{
    return one->present && other->present && one_region->device == other_region->device &&
           one_region->identity == other_region->identity && one->size && other->size &&
           one->offset < other->offset + other->size && other->offset < one->offset + one->size;
}
