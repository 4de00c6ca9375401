#include "client/cli/numbers.h"

#include "client/cli/input/npy.h"
#include "client/cli/notes.h"
#include "client/cli/print.h"
#include "proto/flags.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_blank(const struct file *file)
{
    size_t spaces = 0;
    while (spaces < file->size && isspace((unsigned char)file->bytes[spaces])) {
        spaces++;
    }
    return spaces == file->size;
}

static bool parse(struct numbers *numbers, const struct dialect *dialect, struct failure *failure)
{
    struct file *file = &numbers->file;
    if (dialect->may_be_blank && is_blank(file)) {
        return true;
    }
    if (!npy_has_magic(file->bytes, file->size)) {
        bool parsed = sheet_read(file->bytes, file->size, dialect, &numbers->sheet, failure);
        file_free(file);
        return parsed;
    }
    if (dialect->column || dialect->first_line || dialect->header != HEADER_GUESS) {
        return REFUSE(failure, "this is a .npy file, but --column, --lines and --header are for text");
    }
    return npy_read(file->bytes, file->size, dialect->dtype, &numbers->sheet.array, failure);
}

bool numbers_load(const char *path, const struct dialect *dialect, struct numbers *numbers)
{
    *numbers = (struct numbers){0};
    struct failure failure;
    if (!file_load(path, &numbers->file, &failure) || !parse(numbers, dialect, &failure)) {
        print_message(file_name(path), "%s", failure.text);
        return false;
    }
    notes_on_omissions(file_name(path), &numbers->sheet, dialect);
    return true;
}

void numbers_free(struct numbers *numbers)
{
    sheet_free(&numbers->sheet);
    file_free(&numbers->file);
}

bool numbers_make_floats(const char *path, struct numbers *numbers)
{
    struct array *array = &numbers->sheet.array;
    if (array->dtype == GPUTOPK_FLOAT16 || array->dtype == GPUTOPK_BFLOAT16 ||
        array->dtype == GPUTOPK_FLOAT32) {
        return true;
    }
    uint32_t wide_enough =
        gputopk_dtype_size(array->dtype) < sizeof(float) ? GPUTOPK_FLOAT32 : GPUTOPK_FLOAT64;
    struct failure failure;
    return array_convert(array, wide_enough, &failure) || COMPLAIN(file_name(path), "%s", failure.text);
}

bool integers_allocate(struct integers *integers, size_t count)
{
    *integers = (struct integers){calloc(count + 1, sizeof *integers->items), count};
    if (!integers->items) {
        print_message(NULL, "out of memory");
    }
    return integers->items != NULL;
}

static bool check_set(const char *name, const struct sheet *sheet)
{
    notes_on_set(name, sheet);
    return sheet->array.rows <= 1 || sheet->array.n <= 1 ||
           COMPLAIN(name, "has %zu rows of up to %zu numbers, but must be one list: a single row or column",
                    sheet->array.rows, sheet->array.n);
}

static bool load_integers(const char *path, bool is_set, struct integers *integers)
{
    *integers = (struct integers){0};
    struct numbers numbers;
    const struct sheet *sheet = &numbers.sheet;
    const struct dialect dialect = {.dtype = GPUTOPK_INT64, .decimal = '.', .may_be_blank = is_set};
    bool loaded = numbers_load(path, &dialect, &numbers) && (!is_set || check_set(file_name(path), sheet));
    if (loaded && sheet->missing_count) {
        print_message(file_name(path), "line %zu: every cell of this file needs a value",
                      sheet->missing_line);
        loaded = false;
    }
    loaded = loaded && integers_allocate(integers, sheet->array.count);
    if (loaded && integers->count > 0) {
        memcpy(integers->items, sheet->array.data, integers->count * sizeof *integers->items);
    }
    numbers_free(&numbers);
    return loaded;
}

bool integers_load(const char *path, struct integers *integers)
{
    return load_integers(path, false, integers);
}

bool integers_parse(const char *flag, const char *list, struct integers *integers)
{
    if (list[0] == '@') {
        return integers_load(list + 1, integers);
    }
    size_t count = 1;
    for (const char *comma = list; (comma = strchr(comma, ',')); comma++) {
        count++;
    }
    if (!integers_allocate(integers, count)) {
        return false;
    }
    const char *rest = list;
    for (size_t i = 0; i < count; i++) {
        if (!flags_take_integer(&rest, &integers->items[i]) || *rest++ != (i + 1 < count ? ',' : '\0')) {
            print_message(flag, "must be an integer, several with commas between them, or @FILE; got %s",
                          QUOTED(span_of(list)));
            return false;
        }
    }
    return true;
}

bool integers_parse_set(const char *flag, const char *list, struct integers *integers)
{
    return list[0] == '@' ? load_integers(list + 1, true, integers) : integers_parse(flag, list, integers);
}

bool integers_check_each(const char *flag, const struct integers *integers, size_t rows)
{
    return integers->count == 1 || integers->count == rows ||
           COMPLAIN(flag, "needs one number, or one for each of the %zu rows; got %zu", rows,
                    integers->count);
}

bool integers_parse_each(const char *flag, const char *list, size_t rows, struct integers *integers)
{
    struct integers given;
    bool loaded = integers_parse(flag, list, &given) && integers_check_each(flag, &given, rows) &&
                  integers_allocate(integers, rows);
    for (size_t row = 0; loaded && row < rows; row++) {
        integers->items[row] = given.items[given.count == 1 ? 0 : row];
    }
    free(given.items);
    return loaded;
}

bool labels_load(const char *path, const char *encoding, size_t count, const char *what, struct lines *lines)
{
    if (!path) {
        return true;
    }
    struct failure failure;
    if (!lines_load(path, encoding, lines, &failure)) {
        return COMPLAIN(file_name(path), "%s", failure.text);
    }
    while (lines->count > count && lines->items[lines->count - 1].size == 0) {
        lines->count--;
    }
    return count == ANY_LINE_COUNT || lines->count == count ||
           COMPLAIN(file_name(path), "has %zu lines, but the input has %zu %s", lines->count, count, what);
}
