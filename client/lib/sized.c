#include "client/lib/sized.h"

#include <string.h>

gputopk_status sized_copy(const struct sized_type *type, void *ours, const void *theirs, size_t their_size,
                          struct failure *failure)
{
    memset(ours, 0, type->size);
    if (!theirs) {
        return GPUTOPK_OK;
    }
    if (their_size < type->first_size) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "%s: has %zu bytes or more, got a size of %zu",
                           type->name, type->first_size, their_size);
    }
    for (size_t at = type->size; at < their_size; at++) {
        if (((const unsigned char *)theirs)[at] != 0) {
            return failure_set(failure, GPUTOPK_UNSUPPORTED,
                               "%s: a field is set that libgputopk " GPUTOPK_VERSION " does not have",
                               type->name);
        }
    }
    memcpy(ours, theirs, their_size < type->size ? their_size : type->size);
    return GPUTOPK_OK;
}
