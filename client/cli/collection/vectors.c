#include "client/cli/collection/vectors.h"

#include "client/cli/input/cell.h"
#include "client/cli/notes.h"
#include "client/cli/print.h"

const struct flag vectors_flags[] = {
    {"dtype", "TYPE", "round the file's numbers to this type first; a .npy file of bfloat16 needs it",
     flag_name, MEMBER(struct dialect, dtype), .names = NAMES_DTYPE},
    {0},
};

static bool heads_ids(struct span heading)
{
    static const char *const names[] = {"id", "ids", "index", "Unnamed: 0", NULL};
    static const char *const endings[] = {"_id", " id", NULL};
    size_t ending = strlen(endings[0]);
    return span_is_among(heading, names) ||
           (heading.size > ending && span_is_among(span_after(heading, heading.size - ending), endings));
}

static bool is_all_integers(const struct layout *layout, size_t column)
{
    size_t row = 0;
    while (row < layout->count && cell_read_integer(layout->data[row].cells[column], &(int64_t){0})) {
        row++;
    }
    return row == layout->count;
}

static void note_possible_ids(const char *name, const struct sheet *sheet)
{
    const struct layout *layout = &sheet->layout;
    if (sheet->array.rows > 1 && is_all_integers(layout, layout->first_column) &&
        !is_all_integers(layout, layout->first_column + 1)) {
        print_message(name,
                      "note: column %zu has only whole numbers, and is part of each vector; if it holds ids, "
                      "save it in a file of its own",
                      layout->first_column + 1);
    }
}

/* Only text can fail this. */
static bool check_table(const char *name, const struct sheet *sheet)
{
    const struct array *array = &sheet->array;
    if (sheet->missing_count) {
        return COMPLAIN(name, "line %zu: every element of a vector needs a value", sheet->missing_line);
    }
    for (size_t row = 0; array->offsets && row < array->rows; row++) {
        size_t length = (size_t)(array->offsets[row + 1] - array->offsets[row]);
        if (length != array->n) {
            return COMPLAIN(name, "line %zu has %zu numbers, but others have %zu",
                            sheet->layout.data[row].line, length, array->n);
        }
    }
    for (size_t i = 0; sheet->text && !sheet->vertical && i < array->n; i++) {
        struct span heading = sheet_element_name(sheet, i);
        if (heading.text && heads_ids(heading)) {
            return COMPLAIN(name,
                            "the column %s would become part of each vector; save it in a file of its own",
                            QUOTED(heading));
        }
    }
    return true;
}

bool vectors_load(const char *path, const struct dialect *dialect, struct numbers *numbers)
{
    const char *name = file_name(path);
    struct dialect of_vectors = *dialect;
    of_vectors.holds_vectors = true;
    if (!numbers_load(path, &of_vectors, numbers) || !check_table(name, &numbers->sheet)) {
        return false;
    }
    if (numbers->sheet.text) {
        notes_on_doubts(name, &numbers->sheet, dialect);
        note_possible_ids(name, &numbers->sheet);
    }
    return numbers_make_floats(path, numbers);
}
