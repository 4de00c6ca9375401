#include "client/cli/input/total.h"

#include "client/cli/input/cell.h"
#include "client/cli/input/numeral.h"

#include <math.h>

#define TOLERANCE 1e-9

static bool is_word_for_total(struct span cell)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean", NULL};
    cell.size -= cell.size && cell.text[cell.size - 1] == ':';
    return span_is_among(cell, words);
}

/* Whether the last number is the sum of the others, of which at least `least` are not zero. */
static bool adds_up(const struct record *records, size_t count, size_t column, char mark, size_t least)
{
    struct numeral total;
    if (!numeral_parse(record_cell(&records[count - 1], column), mark, &total)) {
        return false;
    }
    double sum = 0;
    size_t terms = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        struct numeral term;
        if (numeral_parse(record_cell(&records[i], column), mark, &term) && term.nearest != 0) {
            sum += term.nearest;
            terms++;
        }
    }
    return terms >= least && fabs(sum - total.nearest) < TOLERANCE * fabs(total.nearest);
}

bool total_ends(const struct record *records, size_t count, size_t column)
{
    if (count < 3) {
        return false;
    }
    const struct record *last = &records[count - 1];
    if (record_count(last, is_word_for_total) && !record_count(last - 1, is_word_for_total)) {
        return true;
    }
    /* A sum shows a total in any language. It can be chance, so the line must also start with no number. */
    size_t least = last->cells[0].size ? 3 : 2;
    return !cell_is_number(last->cells[0]) &&
           (adds_up(records, count, column, '.', least) || adds_up(records, count, column, ',', least));
}
