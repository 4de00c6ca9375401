#include "client/cli/input/layout.h"

#include "client/cli/input/cell.h"
#include "client/cli/input/labels.h"
#include "client/cli/input/numeral.h"
#include "client/cli/input/total.h"

#define SAMPLE_RECORDS 200 /* the delimiter is guessed from these, and a header must be among them */
#define LONGEST_SPACED_NUMBER 64
#define FIRST_YEAR 1900
#define LAST_YEAR 2100

/* The text to split: what the dialect's lines leave of the file. */
struct source {
    struct span text;
    size_t line;
    char delimiter; /* 0 while unknown */
};

static struct source select_lines(struct span text, const struct dialect *dialect)
{
    struct source source = {.text = text, .line = 1, .delimiter = dialect->delimiter};
    if (dialect->last_line) {
        for (size_t line = 1; line <= dialect->last_line && text.size; line++) {
            span_take_line(&text);
        }
        source.text.size -= text.size;
    }
    for (; source.line < dialect->first_line && source.text.size; source.line++) {
        span_take_line(&source.text);
    }

    /* Excel reads the delimiter from a first line such as "sep=;". */
    struct span rest = source.text;
    struct span first = span_take_line(&rest);
    if (span_take(&first, "sep=") && first.size == 1) {
        source = (struct source){rest, source.line + 1, source.delimiter};
        if (!source.delimiter) {
            source.delimiter = first.text[0];
        }
    }
    return source;
}

/* Whether empty lines part a record from the next, which must exist. */
static bool is_set_apart(const struct record *record)
{
    return record[1].line > record->line + 1;
}

static bool is_short_header(const struct table *table, const struct record *record)
{
    return labels_are_evident(record, table->records + table->count, table->delimiter);
}

/* ---- A column by its name ---- */

static bool is_name(struct span cell, const char *name, bool any_case)
{
    struct span bare = cell;
    span_take(&bare, "# "); /* numpy.savetxt() starts its header so */
    const char *const names[] = {name, NULL};
    return span_is(cell, name) || (any_case ? span_is_among(bare, names) : span_is(bare, name));
}

/* How many cells have that name, and the last of them. Letter case counts only where it tells them apart. */
static size_t find_name(const struct record *record, const char *name, size_t *column)
{
    size_t count = 0;
    for (int any_case = 0; any_case < 2 && count == 0; any_case++) {
        for (size_t i = 0; i < record->width; i++) {
            if (is_name(record->cells[i], name, any_case)) {
                *column = i;
                count++;
            }
        }
    }
    return count;
}

/* Whether the cells of `record` line up with the header's, but for empty ones at the end of either. */
static bool lines_up(const struct record *header, const struct record *record)
{
    return record->width == header->width ||
           (record->width >= header->filled && record->filled <= header->filled);
}

static bool has_value_under(const struct table *table, const struct record *header, size_t column)
{
    const struct record *end = table->records + table->count;
    if (is_short_header(table, header)) {
        return cell_is_value(record_cell(labels_first_row(header, end), column + 1));
    }
    return header + 1 < end && lines_up(header, header + 1) && cell_is_value(record_cell(header + 1, column));
}

/* Finds the record that heads the named column. Returns 0 if there is none, and more for a likelier one: a
 * title may hold the name too, but has no value under it. */
static size_t find_column_header(const struct table *table, const char *name, size_t *index)
{
    size_t best = 0;
    for (size_t i = 0; i < table->count && i < SAMPLE_RECORDS; i++) {
        const struct record *record = &table->records[i];
        size_t column = 0;
        if (!find_name(record, name, &column)) {
            continue;
        }
        if (has_value_under(table, record, column)) {
            /* An earlier candidate that is as wide is the header, above a spoilt value. */
            *index = best >= record->filled ? *index : i;
            return SIZE_MAX;
        }
        if (record->filled > best) {
            best = record->filled;
            *index = i;
        }
    }
    return best;
}

/* The record that looks most like a header: the first of the widest. */
static const struct record *likely_header(const struct table *table)
{
    const struct record *widest = table->records;
    for (size_t i = 1; i < table->count && i < SAMPLE_RECORDS; i++) {
        widest = table->records[i].filled > widest->filled ? &table->records[i] : widest;
    }
    return widest;
}

static bool locate_column(struct layout *layout, const char *name, struct failure *failure)
{
    const struct table *table = &layout->table;
    if (!find_column_header(table, name, &layout->title_count)) {
        const struct record *header = likely_header(table);
        return REFUSE(failure, "no column is named %s; line %zu has %s", QUOTED(span_of(name)), header->line,
                      QUOTED(header->source));
    }
    layout->header = &table->records[layout->title_count];
    layout->data = layout->header + 1;
    layout->one_column = true;
    layout->header_is_short = is_short_header(table, layout->header);
    size_t count = find_name(layout->header, name, &layout->first_column);
    layout->first_column += layout->header_is_short;
    return count == 1 || REFUSE(failure, "line %zu: several columns are named %s; rename one",
                                layout->header->line, QUOTED(span_of(name)));
}

/* ---- The delimiter ---- */

static bool holds_sure_delimiter(struct span cell)
{
    return memchr(cell.text, '\t', cell.size) || memchr(cell.text, ';', cell.size) ||
           memchr(cell.text, '|', cell.size);
}

/* How much the table's records from `first` on look like rows of several numbers. */
static size_t score_records(const struct table *table, size_t first)
{
    bool doubtful = table->delimiter == ',' || table->delimiter == DELIMITER_BLANKS;
    size_t score = 0;
    for (size_t i = first; i < table->count; i++) {
        const struct record *record = &table->records[i];
        if (record->width < 2 || (doubtful && record_count(record, holds_sure_delimiter))) {
            continue;
        }
        if (record_is_values(record)) {
            score += 3;
        } else if (record_count(record, cell_is_number)) {
            score += record_is_named_values(record) ? 2 : 1;
        }
    }
    return score;
}

/* The later half counts first, since titles are at the top. */
static size_t score_numbers(const struct table *table)
{
    size_t later = score_records(table, table->count / 2);
    return later ? later * 3 * SAMPLE_RECORDS : score_records(table, 0);
}

/* Tries each delimiter on a sample. The earlier wins a tie, as it is less likely to be there by chance. */
static bool guess_delimiter(struct table *table, struct source *source, const char *column,
                            struct failure *failure)
{
    size_t best_header = 0;
    size_t best_numbers = 0;
    source->delimiter = DELIMITER_NONE;
    for (const char *delimiter = "\n\t;|, "; *delimiter; delimiter++) {
        if (!table_split(table, source->text, source->line, *delimiter, SAMPLE_RECORDS, failure)) {
            return false;
        }
        size_t index = 0;
        size_t header = column ? find_column_header(table, column, &index) : 0;
        size_t numbers = score_numbers(table);
        if (header > best_header || (best_header == 0 && numbers > best_numbers)) {
            best_header = header;
            best_numbers = numbers;
            source->delimiter = *delimiter;
        }
    }
    return true;
}

static struct span last_word(struct span text)
{
    const char *space = memrchr(text.text, ' ', text.size);
    return space ? span_after(text, (size_t)(space + 1 - text.text)) : text;
}

/* Whether each line could end in one number, whose commas were taken for delimiters. */
static bool commas_may_be_in_numbers(const struct layout *layout, char decimal)
{
    bool decimals = decimal != '.';
    bool thousands = decimal != ',';
    bool ragged = false;
    for (const struct record *record = layout->data; record < layout->data + layout->count; record++) {
        struct span word = last_word(record->source);
        size_t before = record->source.size - word.size;
        if (memchr(record->source.text, ',', before)) {
            return false;
        }
        decimals = decimals && numeral_check(word, ',');
        thousands = thousands && numeral_check(word, '.');
        ragged = ragged || record->width != layout->data->width;
    }
    /* A header of several names settles it, unless that could be a title with a comma in it. */
    const struct record *header = layout->header;
    bool headed = header && header->filled > 1 && (layout->one_column || !is_set_apart(header));
    return !headed && layout->count > 1 && (decimals || (thousands && ragged));
}

static bool refuse_commas(const struct layout *layout, struct failure *failure)
{
    const struct record *record = layout->data;
    while (record->width == 1 && record + 1 < layout->data + layout->count) {
        record++;
    }
    struct span word = last_word(record->source);
    return REFUSE(failure,
                  "line %zu: %s could be one number or several; pass --delimiter %s or --delimiter comma",
                  record->line, QUOTED(word), word.size == record->source.size ? "none" : "space");
}

/* Whether a line split at blanks could be one number, with single spaces between its thousands. */
static bool may_be_spaced_number(const struct record *record)
{
    char joined[LONGEST_SPACED_NUMBER];
    size_t size = 0;
    for (size_t i = 0; i < record->width; i++) {
        struct span cell = record->cells[i];
        if (size + cell.size >= sizeof joined) {
            return false;
        }
        memcpy(joined + size, cell.text, cell.size);
        size += cell.size;
        joined[size++] = '\''; /* a separator that a numeral may have */
    }
    struct span number = {joined, size - 1};
    return number.size == record->source.size && cell_is_value(number);
}

/* Lines such as "1 200" are columns, unless they are uneven, pad with zeros or lie under a single name. */
static bool check_spaces(const struct layout *layout, struct failure *failure)
{
    const struct record *spaced = NULL;
    bool suspect = layout->data > layout->table.records && layout->data[-1].width == 1;
    for (const struct record *record = layout->data; record < layout->data + layout->count; record++) {
        if (!may_be_spaced_number(record)) {
            return true;
        }
        spaced = !spaced && record->width > 1 ? record : spaced;
        suspect = suspect || record->width != layout->data->width ||
                  memmem(record->source.text, record->source.size, " 0", 2);
    }
    return !spaced || !suspect ||
           REFUSE(failure,
                  "line %zu: %s could be one number or several; save it without spaces between thousands, or "
                  "pass --delimiter space",
                  spaced->line, QUOTED(spaced->source));
}

/* ---- Title, header and data, when every column is read ---- */

static bool is_header_of(const struct record *record, const struct record *data)
{
    return record->filled >= data->filled && lines_up(record, data) &&
           record_count(record, cell_resembles_number) == 0;
}

/* A name and then empty cells: a row with no values, or a title as a spreadsheet pads it. */
static bool is_name_alone(const struct record *record)
{
    return record->filled == 1 && record->width > 1 && !cell_is_value(record->cells[0]);
}

/* A line of just "": a single column's missing value, or an empty line among the titles. */
static bool is_lone_empty(const struct record *record)
{
    return record->width == 1 && record->cells[0].size == 0;
}

/* A named record could be a title or spoilt, unless the next is named too or it ends a table with a header.
 */
static bool starts_data(const struct table *table, size_t i)
{
    const struct record *record = &table->records[i];
    if (!record_is_named_values(record)) {
        return record_is_values(record) && !is_lone_empty(record);
    }
    if (i + 1 == table->count) {
        return i > 0 && is_header_of(record - 1, record);
    }
    return record_is_named_values(record + 1) || is_name_alone(record + 1);
}

/* The index of the first record of data, or the table's count. */
static size_t find_data(const struct table *table)
{
    size_t start = 0;
    while (start < table->count && !starts_data(table, start)) {
        start++;
    }
    if (start == table->count) {
        return start;
    }
    while (start > 0 && table->records[start].width == 1 && is_lone_empty(&table->records[start - 1])) {
        start--;
    }
    if (!record_is_named_values(&table->records[start])) {
        return start;
    }
    size_t above = start;
    while (above > 0 && is_name_alone(&table->records[above - 1])) {
        above--;
    }
    return above > 0 && is_header_of(&table->records[above - 1], &table->records[start]) ? above : start;
}

/* Whether the cells from `column` on are two or more consecutive integers that start within a range. */
static bool counts_up(const struct record *record, size_t column, int64_t least, int64_t most)
{
    return record->filled >= column + 2 && record_counts_up(record, column, least, most);
}

/* Whether it is the header that pandas gives an index and columns without names: ",0,1,2". */
static bool is_pandas_header(const struct record *record, const struct record *next)
{
    bool series = record->filled == 2 && span_is(record->cells[1], "0") && span_is(next->cells[0], "0");
    return record->cells[0].size == 0 && (series || counts_up(record, 1, 0, 0));
}

static bool has_decimal_mark(struct span cell)
{
    return memchr(cell.text, '.', cell.size) || memchr(cell.text, ',', cell.size);
}

/* Whether the first record of data could be a header: years, or the column numbers that pandas writes. */
static bool may_be_numbered_header(const struct record *record, const struct record *next)
{
    size_t column = cell_is_number(record->cells[0]) ? 0 : 1;
    return counts_up(record, column, FIRST_YEAR, LAST_YEAR) ||
           (counts_up(record, column, 0, 0) && (column == 1 || record_count(next, has_decimal_mark)));
}

/* Whether a record above the data could be data itself, with a spoilt cell. */
static bool may_be_spoilt_data(const struct record *record, const struct record *data)
{
    size_t numbers = record_count(record, cell_resembles_number);
    if (is_set_apart(record) && numbers == 1 && !cell_resembles_number(record->cells[0])) {
        return false; /* a title such as "Run 7" */
    }
    return cell_is_number(record->cells[0]) || (numbers && record->filled == data->filled) ||
           (2 * numbers >= record->filled && (record->filled > data->filled || numbers > 1));
}

static bool refuse_text(const struct layout *layout, const struct record *record, struct failure *failure)
{
    size_t column = record_is_named_values(record) || record->filled == 1 ? 0 : 1;
    while (column < record->filled && cell_is_value(record->cells[column])) {
        column++;
    }
    column = column < record->filled ? column : 0;
    return REFUSE(failure,
                  "line %zu: %s is not a number; %s --header if this line names the columns, or --lines %zu- "
                  "to start below it",
                  record->line, QUOTED(record->cells[column]),
                  layout->holds_vectors ? "only the first column may hold text. Pass"
                                        : "pass --column NAME to rank one column,",
                  record->line + 1);
}

static bool refuse_no_data(const struct layout *layout, struct failure *failure)
{
    const struct table *table = &layout->table;
    for (size_t i = 0; i < table->count; i++) {
        if (record_count(&table->records[i], cell_resembles_number)) {
            return refuse_text(layout, &table->records[i], failure);
        }
    }
    return REFUSE(failure, "no line holds a number; line %zu is %s", table->records->line,
                  QUOTED(table->records->source));
}

static bool guess_header(struct layout *layout, struct failure *failure)
{
    const struct table *table = &layout->table;
    size_t start = find_data(table);
    if (start == table->count) {
        return refuse_no_data(layout, failure);
    }
    const struct record *first = &table->records[start];
    for (const struct record *above = table->records; above < first; above++) {
        if (may_be_spoilt_data(above, first)) {
            return refuse_text(layout, above, failure);
        }
    }

    layout->data = first;
    size_t gap = start > 1 && labels_first_row(first - 2, table->records + table->count) == first ? 2 : 1;
    if (start > 0 && is_header_of(first - 1, first)) {
        layout->header = first - 1;
    } else if (start > 0 && !record_count(first - gap, cell_resembles_number) &&
               is_short_header(table, first - gap)) {
        layout->header = first - gap;
        layout->header_is_short = true;
    } else if (first->source.text[0] == ' ' && record_counts_up(first, 0, 0, 0) &&
               is_short_header(table, first)) {
        layout->header = layout->data++; /* a printed DataFrame whose columns have no names */
        layout->header_is_short = true;
    } else if (start + 1 < table->count && is_pandas_header(first, first + 1)) {
        layout->header = layout->data++;
    } else if (start + 1 < table->count && may_be_numbered_header(first, first + 1)) {
        return REFUSE(failure, "line %zu: %s could name the columns or be data; pass --header or --no-header",
                      first->line, QUOTED(first->source));
    }
    layout->title_count = (size_t)((layout->header ? layout->header : first) - table->records);
    return true;
}

/* Whether the first column names the rows: it starts with text, and is not a column of spoilt numbers. */
static bool has_row_names(const struct record *first, const struct record *end)
{
    if (first == end || first->width < 2 || cell_is_value(first->cells[0])) {
        return false;
    }
    for (const struct record *record = first + 1; record < end; record++) {
        if (cell_is_number(record->cells[0]) &&
            (record == first + 1 || cell_resembles_number(first->cells[0]))) {
            return false;
        }
    }
    return true;
}

static bool locate_rows(struct layout *layout, enum header_choice choice, struct failure *failure)
{
    const struct table *table = &layout->table;
    layout->header = choice == HEADER_PRESENT ? table->records : NULL;
    layout->data = table->records + (choice == HEADER_PRESENT);
    if (choice == HEADER_GUESS && !guess_header(layout, failure)) {
        return false;
    }
    const struct record *end = table->records + table->count;
    layout->header_is_short |= choice == HEADER_PRESENT && labels_lack_heading(layout->header, end);
    layout->first_column = has_row_names(layout->data, end);
    size_t unnamed = layout->header ? layout->header_is_short + labels_count_unnamed(layout->header) : 0;
    layout->first_column = unnamed ? unnamed : layout->first_column;
    return true;
}

/* ---- Checks on the data's records ---- */

/* Under a header, a cell too many or too few would put values in the wrong columns. */
static bool check_widths(const struct layout *layout, struct failure *failure)
{
    for (size_t i = 0; layout->header && !layout->header_is_short && i < layout->count; i++) {
        const struct record *record = &layout->data[i];
        const struct record *other = lines_up(layout->header, record) ? layout->data : layout->header;
        if (record->width != other->width) {
            return REFUSE(failure,
                          "line %zu has %zu cell%s but line %zu has %zu: %s; quote a cell that holds the "
                          "delimiter, or choose the table's lines with --lines",
                          record->line, record->width, record->width == 1 ? "" : "s", other->line,
                          other->width, QUOTED(record->source));
        }
    }
    return true;
}

/* Under a short header, "Fig,2,50" is a label and two numbers, or a name and one number with a comma. */
static bool check_short_header(const struct layout *layout, struct failure *failure)
{
    const struct record *first = layout->data;
    int64_t part = 0;
    bool may_be_split = layout->header_is_short && layout->header->source.text[0] != '"' &&
                        !cell_is_value(first->cells[0]) &&
                        cell_read_integer(record_cell(first, layout->first_column - 1), &part) &&
                        cell_read_integer(record_cell(first, layout->first_column), &part);
    return !may_be_split ||
           REFUSE(failure,
                  "line %zu has a cell more than the header: %s; quote a number that holds a comma, or if "
                  "the first column labels the rows, pass --delimiter comma",
                  first->line, QUOTED(first->source));
}

static bool check_total(const struct layout *layout, struct failure *failure)
{
    const struct record *last = &layout->data[layout->count - 1];
    size_t column = layout_end_column(layout, last) - 1;
    return !total_ends(layout->data, layout->count, column) ||
           REFUSE(
               failure,
               "line %zu: %s looks like a total of the lines above; pass --lines 1-%zu to leave it out, or "
               "--lines 1-%zu to rank it too",
               last->line, QUOTED(last->source), last->line - 1, last->line);
}

static bool split_and_locate(struct layout *layout, const struct source *source,
                             const struct dialect *dialect, struct failure *failure)
{
    struct table *table = &layout->table;
    layout->header_is_short = false;
    if (!table_split(table, source->text, source->line, source->delimiter, SIZE_MAX, failure)) {
        return false;
    }
    if (table->count == 0) {
        return REFUSE(failure, "there is no text to read");
    }
    if (dialect->column ? !locate_column(layout, dialect->column, failure)
                        : !locate_rows(layout, dialect->header, failure)) {
        return false;
    }
    if (layout->header_is_short) {
        layout->data = labels_first_row(layout->header, table->records + table->count);
    }
    layout->count = (size_t)(table->records + table->count - layout->data);
    return layout->count ||
           REFUSE(failure, "line %zu is the header, and no data follows it", layout->data[-1].line);
}

bool layout_find(struct layout *layout, struct span text, const struct dialect *dialect,
                 struct failure *failure)
{
    *layout = (struct layout){.holds_vectors = dialect->holds_vectors};
    struct source source = select_lines(text, dialect);
    bool guessed = !source.delimiter;
    if ((guessed && !guess_delimiter(&layout->table, &source, dialect->column, failure)) ||
        !split_and_locate(layout, &source, dialect, failure)) {
        return false;
    }
    if (guessed && source.delimiter == ',' && commas_may_be_in_numbers(layout, dialect->decimal)) {
        if (dialect->decimal != ',') {
            return refuse_commas(layout, failure);
        }
        source.delimiter = DELIMITER_BLANKS;
        if (!split_and_locate(layout, &source, dialect, failure)) {
            return false;
        }
    }
    if (guessed && source.delimiter == DELIMITER_BLANKS && !check_spaces(layout, failure)) {
        return false;
    }
    if (guessed && source.delimiter == ',' && dialect->column && !check_short_header(layout, failure)) {
        return false;
    }
    return check_widths(layout, failure) && (dialect->last_line || check_total(layout, failure));
}
