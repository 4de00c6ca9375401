#include "client/cli/notes.h"

#include "client/cli/input/cell.h"
#include "client/cli/input/labels.h"
#include "client/cli/print.h"

#include <sys/param.h>

/* Empty cells at a line's end shorten its row, and so are not among the sheet's missing elements. */
static void note_missing(const char *name, const struct sheet *sheet)
{
    const struct layout *layout = &sheet->layout;
    size_t columns = layout->first_column + sheet->array.n;
    size_t count = sheet->missing_count;
    size_t line = count ? sheet->missing_line : SIZE_MAX;
    for (size_t i = 0; !layout->one_column && i < layout->count; i++) {
        const struct record *record = &layout->data[i];
        size_t end = MIN(record->width, layout->header ? MAX(columns, layout->header->filled) : columns);
        if (record->filled < end) {
            count += end - record->filled;
            line = MIN(line, record->line);
        }
    }
    if (count) {
        print_message(name, "note: a cell with no value cannot win; found %zu, the first on line %zu", count,
                      line);
    }
}

void notes_on_omissions(const char *name, const struct sheet *sheet, const struct dialect *dialect)
{
    const struct layout *layout = &sheet->layout;
    if (layout->title_count && !dialect->column) {
        const struct record *title = layout->table.records;
        print_message(name, "note: the table starts at line %zu, below %s", title[layout->title_count].line,
                      QUOTED(title->source));
    }
    /* The names of several columns show in the output. That of a single one could be a spoilt number. */
    if (layout->header && sheet->vertical && !dialect->column && dialect->header == HEADER_GUESS) {
        print_message(name, "note: line %zu, %s, is taken for a header", layout->header->line,
                      QUOTED(layout->header->source));
    }
    if (!dialect->holds_vectors) {
        note_missing(name, sheet);
    }
}

/* So pandas heads columns that have no names. A count that goes on in the next line is data. */
static bool may_number_the_columns(const struct layout *layout)
{
    const struct record *first = layout->data;
    int64_t next = 0;
    return !layout->header && layout->count > 1 && record_counts_up(first, 0, 0, 0) &&
           !(cell_read_integer(first[1].cells[0], &next) && next == (int64_t)first->filled);
}

static void note_header(const char *name, const struct layout *layout)
{
    const struct record *first = layout->data;
    const char *used = layout->holds_vectors ? "read as data" : "ranked";
    if (layout->header_is_short && (cell_is_number(first->cells[0]) || layout->table.delimiter == ',')) {
        print_message(
            name,
            "note: line %zu is one cell short, so the first column labels the rows; if that line is "
            "a title, pass --lines %zu-",
            layout->header->line, first->line);
    } else if (layout->header && !layout->one_column &&
               record_count(layout->header, labels_is_unnamed) > layout->first_column) {
        print_message(
            name,
            "note: line %zu: \"Unnamed: 0\" is ranked, as it is not the first column; remove it, or "
            "pass --column NAME",
            layout->header->line);
    } else if (!layout->header && layout->title_count && !layout->first_column &&
               labels_lack_heading(first - 1, first + layout->count)) {
        print_message(name,
                      "note: the first column is %s; if it labels the rows, under a header on line %zu, "
                      "pass --lines %zu- --header",
                      used, first[-1].line, first[-1].line);
    } else if (may_number_the_columns(layout)) {
        print_message(name, "note: line %zu, %s, is %s; if it numbers the columns, pass --header",
                      first->line, QUOTED(first->source), used);
    }
}

/* An empty line in a single column, or a line of empty cells, could be data that has no value. */
static void note_empty_line(const char *name, const struct sheet *sheet)
{
    const struct layout *layout = &sheet->layout;
    const struct record *record = layout->header ? layout->header : layout->data;
    for (; record + 1 < layout->data + layout->count; record++) {
        const char *end = record->source.text + record->source.size;
        struct span gap = {end, (size_t)(record[1].source.text - end)};
        span_take_line_end(&gap);
        bool has_cells = layout->table.delimiter != DELIMITER_BLANKS &&
                         memchr(gap.text, layout->table.delimiter, gap.size);
        if (gap.size && (record[1].width == 1 ? sheet->vertical : has_cells)) {
            size_t line = record[1].line;
            for (; gap.size; line--) {
                span_take_line(&gap);
            }
            print_message(name, "note: line %zu is empty, and is not counted in indices or rows%s", line,
                          layout->holds_vectors ? "" : "; write NA there to keep its place");
            return;
        }
    }
}

void notes_on_doubts(const char *name, const struct sheet *sheet, const struct dialect *dialect)
{
    const struct layout *layout = &sheet->layout;
    if (dialect->header == HEADER_GUESS) {
        note_header(name, layout);
    }
    note_empty_line(name, sheet);
    const struct record *first = layout->data;
    if (!dialect->delimiter && layout->table.delimiter == ',' && layout->count == 1 && !layout->header &&
        first->width > 1 && cell_is_number(first->source)) {
        print_message(name, "note: line %zu, %s, is read as %zu numbers; if it is one, pass --delimiter none",
                      first->line, QUOTED(first->source), first->width);
    }
}

void notes_on_set(const char *name, const struct sheet *sheet)
{
    if (sheet->vertical && may_number_the_columns(&sheet->layout)) {
        print_message(name, "note: the 0 on line %zu is in the list; if it heads the column, remove it",
                      sheet->layout.data->line);
    }
}
