#include "client/lib/array.h"

#include "client/lib/region.h"

#include <stdlib.h>
#include <string.h>

static bool is_on_device(const struct array *array)
{
    return array->held && !array->held->mapping;
}

gputopk_status array_measure(struct array *array, int64_t rows, int64_t row, int64_t extra, size_t width,
                             struct failure *failure)
{
    ptrdiff_t size;
    if (__builtin_mul_overflow(rows, row, &size) || __builtin_add_overflow(size, extra, &size) ||
        __builtin_mul_overflow(size, width, &size)) {
        return failure_set(failure, GPUTOPK_TOO_LARGE, "%s: would be larger than any memory", array->name);
    }
    array->size = (size_t)size;
    return GPUTOPK_OK;
}

gputopk_status array_require(const struct array *array, struct failure *failure)
{
    if (!array->address && array->size > 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: must not be NULL", array->name);
    }
    return GPUTOPK_OK;
}

/* Makes an input readable on the host. */
static gputopk_status stage(struct array *array, struct failure *failure)
{
    if (!is_on_device(array) || array->copy) {
        return GPUTOPK_OK;
    }
    array->host = array->copy = malloc(array->size);
    if (!array->copy) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "%s: no memory to copy %zu bytes from the GPU",
                           array->name, array->size);
    }
    return driver_read(&array->held->allocation, array->copy, array->address, array->size, failure);
}

gputopk_status array_hold(struct array *array, struct regions *regions, struct failure *failure)
{
    array->host = array->address;
    if (!array->address || array->size == 0) {
        return GPUTOPK_OK;
    }
    gputopk_status status = regions_hold(regions, array->address, &array->held, failure);
    if (!array->held) {
        return status;
    }
    const struct allocation *allocation = &array->held->allocation;
    array->offset = (uintptr_t)array->address - (uintptr_t)allocation->base;
    size_t room = allocation->size - array->offset;
    if (array->size > room) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "%s: needs %zu bytes, but its %s ends after %zu", array->name, array->size,
                           is_on_device(array) ? "GPU allocation" : "shared buffer", room);
    }
    return array->reach == REACH_NOWHERE ? stage(array, failure) : GPUTOPK_OK;
}

gputopk_status array_route(struct array *array, struct regions *regions, int64_t deadline,
                           struct failure *failure)
{
    array->by_reference = false;
    if (array->held && array->reach >= (is_on_device(array) ? REACH_HOST_AND_GPU : REACH_HOST)) {
        gputopk_status status = regions_attach(regions, array->held, deadline, failure);
        if (status) {
            return status;
        }
        array->by_reference = array->held->state == REGION_ATTACHED;
        array->region = array->held->number;
    }
    if (array->by_reference || array->is_output) {
        return GPUTOPK_OK;
    }
    if (array->size > UINT32_MAX) {
        return failure_set(failure, GPUTOPK_TOO_LARGE, "%s: %zu bytes do not fit in a message%s", array->name,
                           array->size,
                           array->reach == REACH_NOWHERE
                               ? ""
                               : "; use shared memory, from gputopk_buffer_alloc() on a Unix socket");
    }
    return stage(array, failure);
}

gputopk_transport array_transport(const struct array *array)
{
    if (is_on_device(array)) {
        return array->by_reference ? GPUTOPK_TRANSPORT_CUDA_IPC : GPUTOPK_TRANSPORT_STAGED;
    }
    return array->by_reference ? GPUTOPK_TRANSPORT_SHARED : GPUTOPK_TRANSPORT_INLINE;
}

gputopk_status array_store(const struct array *array, struct span bytes, struct failure *failure)
{
    void *destination = (void *)array->address;
    if (!destination || array->by_reference || bytes.size == 0) {
        return GPUTOPK_OK;
    }
    if (is_on_device(array)) {
        return driver_write(&array->held->allocation, destination, bytes.bytes, bytes.size, failure);
    }
    memcpy(destination, bytes.bytes, bytes.size);
    return GPUTOPK_OK;
}

void array_release(struct array *array)
{
    if (array->held) {
        array->held->users--;
    }
    free(array->copy);
}
