#include "client/cli/npy_writer.h"

#include "client/cli/print.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The magic, version 1.0, and the size of a dictionary that holds any shape and ends the header at byte 128.
 */
#define PREAMBLE "\x93NUMPY\x01\x00\x76\x00"
#define DICTIONARY_SIZE 0x76

static bool check(const struct npy_writer *writer, bool succeeded)
{
    return succeeded || COMPLAIN(writer->path, "%s", strerror(errno));
}

static bool write_header(const struct npy_writer *writer)
{
    const char *code = writer->dtype == GPUTOPK_INT64 ? "i8" : writer->dtype == GPUTOPK_FLOAT16 ? "f2" : "f4";
    char dictionary[DICTIONARY_SIZE];
    snprintf(dictionary, sizeof dictionary,
             writer->columns == NPY_FLAT ? "{'descr': '<%s', 'fortran_order': False, 'shape': (%" PRId64 ",)}"
                                         : "{'descr': '<%s', 'fortran_order': False, 'shape': (%" PRId64
                                           ", %" PRId64 ")}",
             code, writer->rows, writer->columns);
    return fseek(writer->file, 0, SEEK_SET) == 0 &&
           fwrite(PREAMBLE, sizeof PREAMBLE - 1, 1, writer->file) == 1 &&
           fprintf(writer->file, "%-*s\n", DICTIONARY_SIZE - 1, dictionary) > 0;
}

bool npy_writer_open(struct npy_writer *writer)
{
    if (!writer->path) {
        return true;
    }
    struct stat status;
    bool replaces = lstat(writer->path, &status) == 0;
    if (strcmp(writer->path, "-") == 0 || (replaces && !S_ISREG(status.st_mode))) {
        return COMPLAIN(writer->path, "a .npy file is written only to a new name or over an ordinary file");
    }
    char *draft;
    if (asprintf(&draft, "%s.%d.partial", writer->path, getpid()) < 0) {
        return COMPLAIN(NULL, "out of memory");
    }
    writer->file = fopen(draft, "wx");
    if (!writer->file) {
        print_message(writer->path, "%s", errno == EEXIST ? "is named for two arrays" : strerror(errno));
        free(draft);
        return false;
    }
    writer->draft = draft;
    if (replaces) { /* a private file stays so, where the file system has modes */
        fchmod(fileno(writer->file), status.st_mode & ACCESSPERMS);
    }
    return check(writer, write_header(writer));
}

static bool write_widened(FILE *file, const uint16_t *bfloat16s, size_t count)
{
    bool written = true;
    for (size_t i = 0; i < count && written; i++) {
        written = fwrite_unlocked(&(uint32_t){(uint32_t)bfloat16s[i] << 16}, sizeof(uint32_t), 1, file) == 1;
    }
    return written;
}

bool npy_writer_add(struct npy_writer *writer, const void *data, int64_t rows)
{
    writer->rows += rows;
    size_t count = (size_t)(writer->columns == NPY_FLAT ? rows : rows * writer->columns);
    if (!writer->path || count == 0) {
        return true;
    }
    return check(writer, writer->dtype == GPUTOPK_BFLOAT16
                             ? write_widened(writer->file, data, count)
                             : fwrite(data, gputopk_dtype_size(writer->dtype), count, writer->file) == count);
}

static bool finish(const struct npy_writer *writer)
{
    return check(writer,
                 write_header(writer) && fflush(writer->file) == 0 && fsync(fileno(writer->file)) == 0);
}

bool npy_writers_publish(const struct npy_writer *writers, size_t count)
{
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        done = !writers[i].path || finish(&writers[i]);
    }
    for (size_t i = 0; done && i < count; i++) {
        done = !writers[i].path || check(&writers[i], rename(writers[i].draft, writers[i].path) == 0);
    }
    return done;
}

void npy_writer_free(struct npy_writer *writer)
{
    if (writer->file) {
        fclose(writer->file);
        unlink(writer->draft);
        free(writer->draft);
    }
}
