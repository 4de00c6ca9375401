/* Headers that NumPy does not write today. test_files.py reads the files that it does. */
#include "client/cli/input/npy.h"

#include <criterion/criterion.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GOOD "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 2), }"

struct bytes {
    char data[256];
    size_t size;
};

/* A file of version 1 with that header, and four int16 elements. */
static struct bytes make_file(const char *header)
{
    struct bytes file;
    int size =
        snprintf(file.data, sizeof file.data, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    memcpy(file.data + size, (const int16_t[]){1, 2, 3, 4}, 8);
    file.size = (size_t)size + 8;
    return file;
}

Test(npy, reads_other_writers_headers_at_any_alignment)
{
    const char *const headers[] = {
        GOOD,
        GOOD " ",
        "{\"shape\":(2,2),\"fortran_order\":False,\"descr\":\"<i2\"}",
        "{'descr': 'i2', 'fortran_order': False, 'shape': (2L, 2L,) }\n",
    };
    for (size_t i = 0; i < sizeof headers / sizeof headers[0]; i++) {
        struct bytes file = make_file(headers[i]);
        struct array array;
        struct failure failure;
        cr_assert(npy_read(file.data, file.size, GPUTOPK_DTYPE_NONE, &array, &failure), "%s", failure.text);
        cr_expect(array.dtype == GPUTOPK_INT16 && array.rows == 2 && array.n == 2);
        cr_expect_eq((uintptr_t)array.data % sizeof(int16_t), 0);
        cr_expect_eq(memcmp(array.data, (const int16_t[]){1, 2, 3, 4}, 8), 0);
        array_free(&array);
    }
}

Test(npy, names_what_is_wrong)
{
    const char *const cases[][2] = {
        {"{'descr': '<i2', 'fortran_order': False, 'shape': (5,)}",
         "needs 10 bytes of data but the file has 8"},
        {"{'descr': '<i2', 'fortran_order': False, 'shape': (3,)}", "more than one array"},
        {"{'descr': '<i2', 'fortran_order': False, 'shape': (4294967296, 4294967296, 4)}",
         "impossibly large"},
        {"{'descr': '<i2', 'fortran_order': False, 'shape': (18446744073709551620,)}", "damaged"},
        {"{'descr': '<i2', 'fortran_order': False, 'shape': (-4,)}", "damaged"},
        {"{'descr': '<i2', 'shape': (4,), 'shape': (4,)}", "damaged"},
        {"{'descr': '<i2', 'shape': (4,)}", "damaged"},
        {"{'descr': '<c8', 'fortran_order': False, 'shape': (1,)}", "\"<c8\" cannot be ranked"},
        {"{'descr': '<V2', 'fortran_order': False, 'shape': (4,)}", "--dtype bfloat16"},
        {"{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (4,)}", "named fields"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct bytes file = make_file(cases[i][0]);
        struct array array;
        struct failure failure;
        cr_assert_not(npy_read(file.data, file.size, GPUTOPK_DTYPE_NONE, &array, &failure), "%s",
                      cases[i][0]);
        cr_expect(strstr(failure.text, cases[i][1]), "%s gave: %s", cases[i][0], failure.text);
        array_free(&array);
    }
}

Test(npy, refuses_every_prefix_of_a_file)
{
    struct bytes file = make_file(GOOD);
    for (size_t size = 1; size < file.size; size++) {
        char *prefix = malloc(size); /* of its own, so that a sanitizer sees a read past it */
        cr_assert(prefix);
        memcpy(prefix, file.data, size);
        struct array array;
        struct failure failure;
        cr_expect_not(npy_read(prefix, size, GPUTOPK_DTYPE_NONE, &array, &failure));
        cr_expect(strstr(failure.text, "cut short"), "%zu bytes gave: %s", size, failure.text);
        array_free(&array);
        free(prefix);
    }
}
