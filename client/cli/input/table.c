#include "client/cli/input/table.h"

#include <stdlib.h>

#define NO_BREAK_SPACE "\xc2\xa0"

struct splitter {
    struct table *table;
    struct span rest;
    size_t line;
    char *out; /* the unused part of the table's `cell_text` */
    size_t cell_count;
    size_t cell_capacity;
    size_t record_capacity;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool at_line_end(struct span text)
{
    return text.size == 0 || text.text[0] == '\n' || text.text[0] == '\r';
}

static bool at_cell_end(struct span text, char delimiter)
{
    return at_line_end(text) || text.text[0] == delimiter ||
           (delimiter == DELIMITER_BLANKS && is_blank(text.text[0]));
}

/* Skips blanks, but not a tab that delimits. */
static struct span skip_padding(struct span text, char delimiter)
{
    while (text.size && is_blank(text.text[0]) && !(delimiter == '\t' && text.text[0] == '\t')) {
        text = span_after(text, 1);
    }
    return text;
}

static struct span trim(struct span cell)
{
    while (span_take(&cell, " ") || span_take(&cell, "\t") || span_take(&cell, NO_BREAK_SPACE)) {
    }
    for (;;) {
        if (cell.size >= 1 && is_blank(cell.text[cell.size - 1])) {
            cell.size -= 1;
        } else if (cell.size >= 2 && span_is(span_after(cell, cell.size - 2), NO_BREAK_SPACE)) {
            cell.size -= 2;
        } else {
            return cell;
        }
    }
}

/* Takes the next cell if quotes enclose all of it. */
static bool take_quoted(struct splitter *splitter, size_t *size)
{
    struct span rest = splitter->rest;
    if (!span_take(&rest, "\"")) {
        return false;
    }
    size_t line = splitter->line;
    for (*size = 0; rest.size; (*size)++) {
        if (span_take_line_end(&rest)) {
            splitter->out[*size] = '\n';
            line++;
        } else if (span_take(&rest, "\"\"")) {
            splitter->out[*size] = '"';
        } else if (!span_take(&rest, "\"")) {
            splitter->out[*size] = rest.text[0];
            rest = span_after(rest, 1);
        } else {
            char delimiter = splitter->table->delimiter;
            rest = delimiter == DELIMITER_BLANKS ? rest : skip_padding(rest, delimiter);
            if (!at_cell_end(rest, delimiter)) {
                return false;
            }
            splitter->rest = rest;
            splitter->line = line;
            return true;
        }
    }
    return false;
}

static struct span take_cell(struct splitter *splitter)
{
    char delimiter = splitter->table->delimiter;
    splitter->rest = skip_padding(splitter->rest, delimiter);
    size_t size = 0;
    if (!take_quoted(splitter, &size)) {
        for (size = 0; !at_cell_end(splitter->rest, delimiter); size++) {
            splitter->out[size] = splitter->rest.text[0];
            splitter->rest = span_after(splitter->rest, 1);
        }
    }
    splitter->out += size;
    return trim((struct span){splitter->out - size, size});
}

/* After a cell, steps to the next one. Returns false at the end of the line. */
static bool take_delimiter(struct splitter *splitter)
{
    bool blanks = splitter->table->delimiter == DELIMITER_BLANKS;
    if (blanks) {
        splitter->rest = skip_padding(splitter->rest, DELIMITER_BLANKS);
    }
    if (at_line_end(splitter->rest)) {
        return false;
    }
    splitter->rest = span_after(splitter->rest, blanks ? 0 : 1);
    return true;
}

/* Returns `items` with room for one more than `count`, or NULL, which leaves them as they were. */
static void *make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity) {
        return items;
    }
    *capacity = 2 * count + 64;
    return reallocarray(items, *capacity, item_size);
}

static bool take_record(struct splitter *splitter)
{
    struct table *table = splitter->table;
    struct record record = {.source = splitter->rest, .line = splitter->line};
    do {
        size_t index = splitter->cell_count + record.width;
        struct span *cells = make_room(table->cells, index, &splitter->cell_capacity, sizeof *cells);
        if (!cells) {
            return false;
        }
        table->cells = cells;
        cells[index] = take_cell(splitter);
        record.width++;
        record.filled = cells[index].size ? record.width : record.filled;
    } while (take_delimiter(splitter));
    record.source.size -= splitter->rest.size;
    span_take_line_end(&splitter->rest);
    splitter->line++;
    bool in_one_column = table->count == 0 || table->records[table->count - 1].width == 1;
    if (in_one_column && span_is(record.source, "\"\"")) {
        record.filled = 1; /* how CSV writers tell a single column's empty cell from an empty line */
    }
    if (record.filled == 0) {
        return true;
    }

    struct record *records =
        make_room(table->records, table->count, &splitter->record_capacity, sizeof record);
    if (!records) {
        return false;
    }
    table->records = records;
    records[table->count++] = record;
    splitter->cell_count += record.width;
    return true;
}

bool table_split(struct table *table, struct span text, size_t line, char delimiter, size_t max_records,
                 struct failure *failure)
{
    table_free(table);
    table->delimiter = delimiter;
    table->cell_text = malloc(text.size + 1);
    if (!table->cell_text) {
        return OUT_OF_MEMORY(failure);
    }
    struct splitter splitter = {.table = table, .rest = text, .line = line, .out = table->cell_text};
    while (splitter.rest.size && table->count < max_records) {
        if (!take_record(&splitter)) {
            return OUT_OF_MEMORY(failure);
        }
    }
    /* Only now have the cells stopped moving. */
    struct span *cells = table->cells;
    for (size_t i = 0; i < table->count; i++) {
        table->records[i].cells = cells;
        cells += table->records[i].width;
    }
    return true;
}

void table_free(struct table *table)
{
    free(table->records);
    free(table->cells);
    free(table->cell_text);
    memset(table, 0, sizeof *table);
}
