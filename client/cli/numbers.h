/* The numbers in a file, whether it is .npy or text. */
#ifndef CLI_NUMBERS_H
#define CLI_NUMBERS_H

#include "client/cli/file.h"
#include "client/cli/input/sheet.h"

struct numbers {
    struct sheet sheet; /* of a .npy file, only the array is set */
    struct file file;
};

/* Prints a note on whatever part of a text it leaves out. Returns false after printing why. The caller frees
 * the numbers, after a failure too. */
bool numbers_load(const char *path, const struct dialect *dialect, struct numbers *numbers);

void numbers_free(struct numbers *numbers);

/* Converts them, unless they are float16, bfloat16, float32 or float64. Returns false after printing why. */
bool numbers_make_floats(const char *path, struct numbers *numbers);

struct integers {
    int64_t *items;
    size_t count;
};

/* Read all the numbers of a file, which must be whole; or a flag's list, which is integers with commas
 * between them or @FILE. They return false after printing why. The caller frees `items`, after a failure too.
 */
bool integers_load(const char *path, struct integers *integers);
bool integers_parse(const char *flag, const char *list, struct integers *integers);

/* The same for a list that is a set, where no count would show a misreading. Its file may be empty, and must
 * not be a table. */
bool integers_parse_set(const char *flag, const char *list, struct integers *integers);

/* A list has one number for all `rows`, or one for each. The first checks that; the second also parses it,
 * and gives each row its own. */
bool integers_check_each(const char *flag, const struct integers *integers, size_t rows);
bool integers_parse_each(const char *flag, const char *list, size_t rows, struct integers *integers);

/* Gives `integers` that many zeros, or returns false after printing why. */
bool integers_allocate(struct integers *integers, size_t count);

#define ANY_LINE_COUNT SIZE_MAX

/* Reads a line for each of `count` of `what`, unless `path` is NULL. Returns false after printing why. The
 * caller frees the lines, after a failure too. */
bool labels_load(const char *path, const char *encoding, size_t count, const char *what, struct lines *lines);

#endif
