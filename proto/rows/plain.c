/* Data that come as a list of numbers, or a list of such lists. One pass finds their rows and the dtype that
 * holds them all, and a second writes them out in it. */
#include "proto/rows/decoder.h"

#include <inttypes.h>

struct survey {
    bool is_nested;
    uint64_t rows;
    uint64_t numbers;
    uint64_t longest;
    bool has_float;
    bool has_negative;
    bool has_above_int64;
};

static bool check_no_layout(struct decoder *decoder)
{
    const char *name = NULL; /* of a field that is out of place */
    if (decoder->rows.dtype) {
        name = "dtype";
    } else if (decoder_has(decoder, FIELD_SHAPE)) {
        name = "shape";
    } else if (decoder->request->row_stride) {
        name = "row_stride";
    } else if (decoder_has(decoder, decoder->method->offsets)) {
        name = "offsets";
    }
    return !name ||
           REFUSE(decoder->failure, "%s: must be left out where data is a list; it describes bytes", name);
}

static bool survey_row(struct cursor *cursor, uint64_t length, struct survey *survey, struct failure *failure)
{
    for (uint64_t i = 0; i < length; i++) {
        struct value item = cursor_next(cursor);
        if (!token_is_number(item.token)) {
            return REFUSE(failure, "data: item %" PRIu64 " of row %" PRIu64 " must be a number, got %s", i,
                          survey->rows, value_describe(&item).text);
        }
        survey->has_float |= item.token.kind == TOKEN_FLOAT;
        survey->has_negative |= item.token.kind == TOKEN_NEGATIVE;
        survey->has_above_int64 |= item.token.kind == TOKEN_NATURAL && item.token.natural > INT64_MAX;
    }
    survey->rows++;
    survey->numbers += length;
    survey->longest = length > survey->longest ? length : survey->longest;
    return true;
}

static bool survey_data(const struct decoder *decoder, struct survey *survey)
{
    const struct value *data = &decoder->values[FIELD_DATA];
    struct cursor cursor = {decoder->message, data->contents};
    survey->is_nested = data->token.size && token_read(data->contents).kind == TOKEN_LIST;
    if (!survey->is_nested) {
        return survey_row(&cursor, data->token.size, survey, decoder->failure);
    }
    while (survey->rows < data->token.size) {
        struct value row = cursor_next(&cursor);
        if (row.token.kind != TOKEN_LIST) {
            return REFUSE(decoder->failure, "data: row %" PRIu64 " must be a list, as the first is, got %s",
                          survey->rows, value_describe(&row).text);
        }
        if (!survey_row(&cursor, row.token.size, survey, decoder->failure)) {
            return false;
        }
    }
    return true;
}

static gputopk_dtype choose_dtype(const struct survey *survey)
{
    if (survey->has_float || (survey->has_negative && survey->has_above_int64)) {
        return GPUTOPK_FLOAT64;
    }
    return survey->has_above_int64 ? GPUTOPK_UINT64 : GPUTOPK_INT64;
}

static void write_number(struct token number, gputopk_dtype dtype, uint64_t *element)
{
    if (dtype == GPUTOPK_FLOAT64) {
        double real = token_to_double(number);
        memcpy(element, &real, sizeof real);
    } else {
        *element = number.kind == TOKEN_NATURAL ? number.natural : (uint64_t)number.negative;
    }
}

/* `offsets` is NULL where the rows are all of one length. */
static void write_rows(const struct decoder *decoder, const struct survey *survey, uint64_t *elements,
                       int64_t *offsets)
{
    struct cursor cursor = {decoder->message, decoder->values[FIELD_DATA].contents};
    gputopk_dtype dtype = choose_dtype(survey);
    uint64_t at = 0;
    for (uint64_t row = 0; row < survey->rows; row++) {
        uint64_t end = at + (survey->is_nested ? cursor_next(&cursor).token.size : survey->numbers);
        if (offsets) {
            offsets[row] = (int64_t)at;
            offsets[row + 1] = (int64_t)end;
        }
        for (; at < end; at++) {
            write_number(cursor_next(&cursor).token, dtype, &elements[at]);
        }
    }
}

bool decode_plain_data(struct decoder *decoder)
{
    struct survey survey = {.has_float = decoder->method->has_real_data};
    if (!check_no_layout(decoder) || !survey_data(decoder, &survey)) {
        return false;
    }
    bool is_ragged = survey.numbers != survey.rows * survey.longest;
    uint64_t *elements = decoder_take(decoder, survey.numbers * sizeof *elements);
    int64_t *offsets = is_ragged ? decoder_take(decoder, (survey.rows + 1) * sizeof *offsets) : NULL;
    write_rows(decoder, &survey, elements, offsets);

    struct rows_request *request = decoder->request;
    request->form = survey.is_nested ? FORM_PLAIN_ROWS : FORM_PLAIN_ROW;
    request->rank = survey.is_nested ? 2 : 1;
    request->shape[0] = (int64_t)survey.rows;
    request->data_bytes = survey.numbers * sizeof *elements;
    decoder->rows.data = elements;
    decoder->rows.dtype = choose_dtype(&survey);
    decoder->rows.count = (int64_t)survey.rows;
    decoder->rows.n = (int64_t)survey.longest;
    decoder->rows.offsets = offsets;
    decoder->rows.packed_size = is_ragged ? (int64_t)survey.numbers : 0;
    return true;
}
