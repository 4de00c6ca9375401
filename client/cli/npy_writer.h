/* Writing a .npy file row by row. It takes its name only once it is whole, so a failure leaves what was
 * there. Each function returns false after printing why. */
#ifndef CLI_NPY_WRITER_H
#define CLI_NPY_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* For `columns`: the array has one axis. */
#define NPY_FLAT (-1)

struct npy_writer {
    const char *path; /* borrowed. If it is NULL, every call succeeds and writes nothing */
    uint32_t dtype;   /* float16, bfloat16 (which NumPy lacks, and is saved as float32), float32 or int64 */
    int64_t columns;

    /* Private. */
    int64_t rows;
    char *draft;
    FILE *file;
};

/* Set the first three fields and zero the rest. The caller frees the writer, after a failure too. */
bool npy_writer_open(struct npy_writer *writer);

bool npy_writer_add(struct npy_writer *writer, const void *data, int64_t rows);

/* Completes all the files on the disk, and only then gives them their names. */
bool npy_writers_publish(const struct npy_writer *writers, size_t count);

/* Removes the file unless it has been published. */
void npy_writer_free(struct npy_writer *writer);

#endif
