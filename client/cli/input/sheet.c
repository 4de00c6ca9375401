#include "client/cli/input/sheet.h"

#include "client/cli/input/cell.h"
#include "client/cli/input/element.h"
#include "client/cli/input/encoding.h"
#include "client/cli/input/format.h"
#include "client/cli/input/numeral.h"
#include "proto/names.h"

#include <stdlib.h>

/* A cell that should hold a number. A zeroed one stands for none, and for the place before the first. */
struct place {
    const struct record *record;
    size_t column;
    struct span cell;
};

/* Steps through the layout's cells in the order of the array's elements. */
static bool next_place(const struct layout *layout, struct place *place)
{
    const struct record *record = place->record ? place->record : layout->data;
    size_t column = place->record ? place->column + 1 : layout->first_column;
    for (; record < layout->data + layout->count; record++, column = layout->first_column) {
        if (column < layout_end_column(layout, record)) {
            *place = (struct place){record, column, record_cell(record, column)};
            return true;
        }
    }
    return false;
}

static void remember_first(struct place *first, const struct place *place, bool condition)
{
    if (condition && !first->record) {
        *first = *place;
    }
}

/* ---- The decimal mark ---- */

/* The first cell of each kind that has a say. */
struct evidence {
    struct place point;  /* is a number only with a decimal point */
    struct place comma;  /* only with a decimal comma */
    struct place either; /* is a different number with each, as 1.234 and 1,234 are */
};

static bool holds(struct span cell, char c)
{
    return memchr(cell.text, c, cell.size) != NULL;
}

static bool refuse_cell(const struct layout *layout, const struct place *place, struct failure *failure)
{
    return REFUSE(failure, "line %zu, column %zu: %s is not a number; correct it, or %s", place->record->line,
                  place->column + 1, QUOTED(place->cell),
                  layout->one_column || layout->holds_vectors
                      ? "choose the table's lines with --lines"
                      : "choose what to read with --column NAME or --lines");
}

static bool gather_evidence(const struct layout *layout, struct evidence *evidence, struct failure *failure)
{
    for (struct place place = {0}; next_place(layout, &place);) {
        bool marked = holds(place.cell, '.') || holds(place.cell, ',');
        bool point = numeral_check(place.cell, '.');
        bool comma = marked ? numeral_check(place.cell, ',') : point;
        if (!point && !comma && !cell_is_missing(place.cell)) {
            return refuse_cell(layout, &place, failure);
        }
        remember_first(&evidence->point, &place, point && !comma);
        remember_first(&evidence->comma, &place, comma && !point);
        remember_first(&evidence->either, &place, point && comma && marked);
    }
    return true;
}

static bool needs_decimal_comma(struct span cell)
{
    return holds(cell, ',') && numeral_check(cell, ',') && !numeral_check(cell, '.');
}

/* Whether the table shows the habits of a country that writes decimal commas. */
static bool suggests_decimal_comma(const struct layout *layout)
{
    bool suggests = layout->table.delimiter == ';';
    for (size_t i = 0; i < layout->count && !suggests; i++) {
        suggests = record_count(&layout->data[i], needs_decimal_comma) > 0;
    }
    return suggests;
}

/* Where every marked number is like 1.234 or 1,234, only the table's own usual mark is taken on trust. */
static bool settle_doubt(const struct layout *layout, char *mark, struct failure *failure)
{
    *mark = suggests_decimal_comma(layout) ? ',' : '.';
    char other = *mark == '.' ? ',' : '.';
    bool trusted = *mark == '.' || layout->table.delimiter == ';';
    for (struct place place = {0}; next_place(layout, &place);) {
        if (holds(place.cell, other) || (!trusted && holds(place.cell, *mark))) {
            return REFUSE(failure,
                          "line %zu: %s could have three decimals or be in the thousands; name the decimal "
                          "mark with --decimal point or --decimal comma",
                          place.record->line, QUOTED(place.cell));
        }
    }
    return true;
}

static bool find_mark(const struct layout *layout, char given, char *mark, struct failure *failure)
{
    struct evidence evidence = {0};
    if (!gather_evidence(layout, &evidence, failure)) {
        return false;
    }
    const struct place *point = &evidence.point;
    const struct place *comma = &evidence.comma;
    if (point->record && comma->record) {
        return REFUSE(failure,
                      "line %zu has %s, with a decimal point, but line %zu has %s, with a decimal comma",
                      point->record->line, QUOTED(point->cell), comma->record->line, QUOTED(comma->cell));
    }
    if (given) {
        *mark = given;
        const struct place *odd = given == '.' ? comma : point;
        return !odd->record || REFUSE(failure, "line %zu: %s is not a number with a decimal %s",
                                      odd->record->line, QUOTED(odd->cell), given == '.' ? "point" : "comma");
    }
    *mark = comma->record ? ',' : '.';
    return point->record || comma->record || !evidence.either.record || settle_doubt(layout, mark, failure);
}

/* ---- The dtype ---- */

/* Chooses a dtype in which no whole number is rounded. */
static bool find_dtype(const struct layout *layout, char mark, uint32_t *dtype, struct failure *failure)
{
    struct place needs_integer = {0};
    bool integer_forms = true;
    bool fits_signed = true;
    bool fits_unsigned = true;
    for (struct place place = {0}; next_place(layout, &place);) {
        struct numeral numeral;
        if (numeral_parse(place.cell, mark, &numeral)) {
            remember_first(&needs_integer, &place, numeral.needs_integer);
            integer_forms &= numeral.integer_form;
            fits_signed &= numeral.number.dtype == GPUTOPK_INT64;
            fits_unsigned &= numeral.number.dtype != GPUTOPK_FLOAT64 && numeral.nearest >= 0;
        }
    }
    if ((fits_signed || fits_unsigned) && (integer_forms || needs_integer.record)) {
        *dtype = fits_signed ? GPUTOPK_INT64 : GPUTOPK_UINT64;
        return true;
    }
    *dtype = GPUTOPK_FLOAT64;
    return !needs_integer.record ||
           REFUSE(
               failure,
               "line %zu: float64 would round %s, and no integer type holds every number here; pass --dtype "
               "float64 to accept the rounding",
               needs_integer.record->line, QUOTED(needs_integer.cell));
}

/* ---- The array ---- */

static size_t row_length(const struct layout *layout, size_t row)
{
    return layout_end_column(layout, &layout->data[row]) - layout->first_column;
}

static bool shape_array(struct sheet *sheet, struct failure *failure)
{
    const struct layout *layout = &sheet->layout;
    struct array *array = &sheet->array;
    for (size_t row = 0; row < layout->count; row++) {
        size_t length = row_length(layout, row);
        array->count += length;
        array->n = length > array->n ? length : array->n;
    }
    sheet->vertical = array->n <= 1;
    array->rows = sheet->vertical ? 1 : layout->count;
    if (sheet->vertical) {
        /* A named line with no value keeps its place, as a missing element. */
        sheet->layout.one_column = true;
        array->count = array->n = layout->count;
    } else if (array->count / array->n != array->rows) {
        array->offsets = calloc(array->rows + 1, sizeof *array->offsets);
        if (!array->offsets) {
            return OUT_OF_MEMORY(failure);
        }
        for (size_t row = 0; row < array->rows; row++) {
            array->offsets[row + 1] = array->offsets[row] + (int64_t)row_length(layout, row);
        }
    }
    return true;
}

static bool mark_missing(struct sheet *sheet, size_t index, size_t line, struct failure *failure)
{
    if (!sheet->missing) {
        sheet->missing = calloc(sheet->array.count, sizeof *sheet->missing);
        sheet->missing_line = line;
    }
    if (!sheet->missing) {
        return OUT_OF_MEMORY(failure);
    }
    sheet->missing[index] = true;
    sheet->missing_count++;
    return true;
}

static bool store(struct array *array, size_t index, const struct numeral *numeral)
{
    /* A float that is merely near a whole number must not pass for it in an integer dtype. */
    bool exact = numeral->number.dtype != GPUTOPK_FLOAT64 || !numeral->needs_integer;
    if (numeral->overflows || (!exact && array->dtype >= GPUTOPK_INT8)) {
        return false;
    }
    gputopk_number real = {GPUTOPK_FLOAT64, {.f64 = numeral->nearest}};
    bool signed_zero = numeral->nearest == 0; /* which an integer would lose */
    return element_set(array->storage, array->dtype, index, signed_zero ? real : numeral->number);
}

static bool fill_array(struct sheet *sheet, char mark, struct failure *failure)
{
    size_t index = 0;
    for (struct place place = {0}; next_place(&sheet->layout, &place); index++) {
        struct numeral numeral;
        if (!numeral_parse(place.cell, mark, &numeral)) {
            if (!mark_missing(sheet, index, place.record->line, failure)) {
                return false;
            }
        } else if (!store(&sheet->array, index, &numeral)) {
            return REFUSE(failure, "line %zu: %s does not fit in %s", place.record->line, QUOTED(place.cell),
                          name_of(NAMES_DTYPE, sheet->array.dtype));
        }
    }
    return sheet->missing_count < sheet->array.count ||
           REFUSE(failure, "no cell holds a number, from line %zu on", sheet->layout.data->line);
}

bool sheet_read(const void *bytes, size_t size, const struct dialect *dialect, struct sheet *sheet,
                struct failure *failure)
{
    *sheet = (struct sheet){.array.dtype = dialect->dtype};
    struct span file = {bytes, size};
    size_t text_size = 0;
    char mark = 0;
    bool is_read = encoding_decode(file, dialect->encoding, &sheet->text, &text_size, failure) &&
                   layout_find(&sheet->layout, (struct span){sheet->text, text_size}, dialect, failure) &&
                   find_mark(&sheet->layout, dialect->decimal, &mark, failure) &&
                   (dialect->dtype || find_dtype(&sheet->layout, mark, &sheet->array.dtype, failure)) &&
                   shape_array(sheet, failure) && array_allocate(&sheet->array, failure) &&
                   fill_array(sheet, mark, failure);
    if (!is_read) {
        format_explain(file, (struct span){sheet->text, text_size}, failure);
    }
    return is_read;
}

void sheet_free(struct sheet *sheet)
{
    array_free(&sheet->array);
    table_free(&sheet->layout.table);
    free(sheet->missing);
    free(sheet->text);
    *sheet = (struct sheet){0};
}

struct span sheet_row_name(const struct sheet *sheet, size_t row)
{
    const struct layout *layout = &sheet->layout;
    bool named = !sheet->vertical && layout->first_column > 0;
    return named ? layout->data[row].cells[0] : (struct span){0};
}

struct span sheet_element_name(const struct sheet *sheet, size_t index)
{
    const struct layout *layout = &sheet->layout;
    if (sheet->vertical) {
        return layout->first_column ? layout->data[index].cells[0] : (struct span){0};
    }
    size_t column = layout->first_column - layout->header_is_short + index;
    return layout->header ? record_cell(layout->header, column) : (struct span){0};
}
