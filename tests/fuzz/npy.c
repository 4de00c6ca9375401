/* The .npy reader. Input: the dtype wanted, and the file. */
#include "client/cli/input/npy.h"
#include "tests/fuzz/array.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    uint32_t dtype = fuzz_take(&bytes, &size) % (GPUTOPK_UINT64 + 1);
    void *file = fuzz_copy(bytes, size); /* aligned, as a mapped file is */
    struct array array;
    struct failure failure;
    if (npy_read(file, size, dtype, &array, &failure)) {
        fuzz_check_array(&array, dtype);
    } else {
        fuzz_check_refusal(&failure);
    }
    array_free(&array);
    free(file);
    return 0;
}
