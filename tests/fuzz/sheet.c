/* The reader of text tables. Input: eight bytes that choose the dialect, and the file. */
#include "client/cli/input/sheet.h"
#include "tests/fuzz/array.h"

#define CHOOSE(choices, byte) ((choices)[(byte) % (sizeof(choices) / sizeof((choices)[0]))])

static struct dialect take_dialect(const uint8_t **bytes, size_t *size)
{
    static const char *const encodings[] = {NULL, NULL, "UTF-8", "UTF-16LE", "ISO-8859-1"};
    static const char *const columns[] = {NULL, NULL, "score", "1", "2"};
    static const char delimiters[] = {0, ',', ';', '\t', ' '};
    static const char decimals[] = {0, '.', ','};
    struct dialect dialect = {0};
    dialect.encoding = CHOOSE(encodings, fuzz_take(bytes, size));
    dialect.column = CHOOSE(columns, fuzz_take(bytes, size));
    dialect.delimiter = CHOOSE(delimiters, fuzz_take(bytes, size));
    dialect.decimal = CHOOSE(decimals, fuzz_take(bytes, size));
    dialect.header = (enum header_choice)(fuzz_take(bytes, size) % (HEADER_ABSENT + 1));
    dialect.dtype = fuzz_take(bytes, size) % (GPUTOPK_UINT64 + 1);
    dialect.first_line = fuzz_take(bytes, size) % 4;
    size_t more_lines = fuzz_take(bytes, size) % 8;
    dialect.last_line = more_lines ? dialect.first_line + more_lines : 0;
    return dialect;
}

static void check_sheet(const struct sheet *sheet, uint32_t wanted_dtype)
{
    fuzz_check_array(&sheet->array, wanted_dtype);
    if (sheet->missing) {
        fuzz_read(sheet->missing, sheet->array.count * sizeof *sheet->missing);
    }
    for (size_t row = 0; row < sheet->array.rows; row++) {
        struct span name = sheet_row_name(sheet, row);
        fuzz_read(name.text, name.size);
    }
    for (size_t index = 0; index < sheet->array.n; index++) {
        struct span name = sheet_element_name(sheet, index);
        fuzz_read(name.text, name.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct dialect dialect = take_dialect(&bytes, &size);
    struct sheet sheet;
    struct failure failure;
    if (sheet_read(bytes, size, &dialect, &sheet, &failure)) {
        check_sheet(&sheet, dialect.dtype);
    } else {
        fuzz_check_refusal(&failure);
    }
    sheet_free(&sheet);
    return 0;
}
