/* A whole file in memory: mapped if it can be, else read. */
#ifndef CLI_FILE_H
#define CLI_FILE_H

#include "client/cli/input/refuse.h"
#include "client/cli/input/span.h"

struct file {
    char *bytes;
    size_t size;
    bool mapped;
};

/* "-" is standard input. The caller frees the file, after a failure too. */
bool file_load(const char *path, struct file *file, struct failure *failure);

void file_free(struct file *file);

/* What to call the file in a message. */
const char *file_name(const char *path);

/* A text file's lines, without their line ends. */
struct lines {
    struct span *items;
    size_t count;
    char *text;
};

/* Decodes the file as encoding_decode() does. The caller frees the lines, after a failure too. */
bool lines_load(const char *path, const char *encoding, struct lines *lines, struct failure *failure);

void lines_free(struct lines *lines);

#endif
