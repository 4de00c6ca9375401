#include "client/cli/input/array.h"

#include "client/cli/input/element.h"
#include "proto/names.h"

#include <stdlib.h>

bool array_allocate(struct array *array, struct failure *failure)
{
    size_t size = gputopk_dtype_size(array->dtype);
    array->data = array->storage = size ? calloc(array->count + 1, size) : NULL;
    return array->storage || OUT_OF_MEMORY(failure);
}

bool array_convert(struct array *array, uint32_t dtype, struct failure *failure)
{
    if (dtype == array->dtype) {
        return true;
    }
    struct array converted = *array;
    converted.dtype = dtype;
    if (!array_allocate(&converted, failure)) {
        return false;
    }
    for (size_t i = 0; i < array->count; i++) {
        gputopk_number number = element_get(array->data, array->dtype, i);
        if (!element_set(converted.storage, dtype, i, number)) {
            free(converted.storage);
            return REFUSE(failure, "element %zu is %s, which does not fit in %s", i,
                          element_format(number, array->dtype).text, name_of(NAMES_DTYPE, dtype));
        }
    }
    free(array->storage);
    *array = converted;
    return true;
}

void array_free(struct array *array)
{
    free(array->storage);
    free(array->offsets);
    *array = (struct array){0};
}
