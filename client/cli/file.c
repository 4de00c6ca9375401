#include "client/cli/file.h"

#include "client/cli/input/encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_CAPACITY 65536

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool map(int fd, struct file *file)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != 0) {
        return false;
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) {
        return false;
    }
    *file = (struct file){bytes, (size_t)status.st_size, true};
    return true;
}

static bool read_all(int fd, struct file *file, struct failure *failure)
{
    size_t capacity = 0;
    for (;;) {
        if (file->size == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            char *grown = realloc(file->bytes, capacity);
            if (!grown) {
                return OUT_OF_MEMORY(failure);
            }
            file->bytes = grown;
        }
        ssize_t count = read(fd, file->bytes + file->size, capacity - file->size);
        if (count <= 0) {
            return count == 0 || REFUSE(failure, "%s", strerror(errno));
        }
        file->size += (size_t)count;
    }
}

bool file_load(const char *path, struct file *file, struct failure *failure)
{
    *file = (struct file){0};
    int fd = is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (fd < 0) {
        return REFUSE(failure, "%s", strerror(errno));
    }
    bool loaded = map(fd, file) || read_all(fd, file, failure);
    close(fd);
    return loaded;
}

void file_free(struct file *file)
{
    if (file->mapped) {
        munmap(file->bytes, file->size);
    } else {
        free(file->bytes);
    }
    *file = (struct file){0};
}

const char *file_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

bool lines_load(const char *path, const char *encoding, struct lines *lines, struct failure *failure)
{
    *lines = (struct lines){0};
    struct file file;
    size_t size = 0;
    bool decoded = file_load(path, &file, failure) && encoding_decode((struct span){file.bytes, file.size},
                                                                      encoding, &lines->text, &size, failure);
    file_free(&file);
    if (!decoded) {
        return false;
    }

    size_t count = 0;
    for (struct span rest = {lines->text, size}; rest.size; count++) {
        span_take_line(&rest);
    }
    lines->items = calloc(count + 1, sizeof *lines->items);
    if (!lines->items) {
        return OUT_OF_MEMORY(failure);
    }
    for (struct span rest = {lines->text, size}; lines->count < count; lines->count++) {
        lines->items[lines->count] = span_take_line(&rest);
    }
    return true;
}

void lines_free(struct lines *lines)
{
    free(lines->items);
    free(lines->text);
    *lines = (struct lines){0};
}
