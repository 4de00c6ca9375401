/* A file is the magic, a version, the header's size, a header such as
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (3, 50257), }
 *
 * and then the elements. */
#include "client/cli/input/npy.h"

#include "client/cli/input/span.h"

#include <ctype.h>

#define MAGIC "\x93NUMPY"
#define MAX_RANK 64 /* NumPy's own limit */
#define MAX_COUNT (UINT64_C(1) << 56)

struct header {
    struct span descr;
    bool fortran_order;
    size_t rank;
    size_t shape[MAX_RANK];
};

bool npy_has_magic(const void *bytes, size_t size)
{
    return span_take(&(struct span){bytes, size}, MAGIC);
}

/* Splits a file into the header's text and the elements, which are left in `file`. */
static bool take_header(struct span *file, struct span *header, struct failure *failure)
{
    if (!span_take(file, MAGIC) || file->size < 6) {
        return REFUSE(failure, "not a .npy file, or one that is cut short");
    }
    const unsigned char *bytes = (const unsigned char *)file->text;
    if (bytes[0] < 1 || bytes[0] > 3) {
        return REFUSE(failure, ".npy version %d.%d is unknown; 1 to 3 can be read", bytes[0], bytes[1]);
    }
    size_t width = bytes[0] == 1 ? 2 : 4;
    uint32_t size = 0;
    memcpy(&size, bytes + 2, width);
    *file = span_after(*file, 2 + width);
    if (size > file->size) {
        return REFUSE(failure, "the .npy header is cut short");
    }
    *header = (struct span){file->text, size};
    *file = span_after(*file, size);
    return true;
}

static bool take_token(struct span *text, const char *token)
{
    while (text->size && isspace((unsigned char)text->text[0])) {
        *text = span_after(*text, 1);
    }
    return span_take(text, token);
}

static bool take_string(struct span *text, struct span *string)
{
    if (!take_token(text, "'") && !take_token(text, "\"")) {
        return false;
    }
    const char *end = memchr(text->text, text->text[-1], text->size);
    if (!end) {
        return false;
    }
    *string = (struct span){text->text, (size_t)(end - text->text)};
    *text = span_after(*text, string->size + 1);
    return true;
}

static bool take_size(struct span *text, size_t *size)
{
    size_t digits = 0;
    for (*size = 0; digits < text->size && isdigit((unsigned char)text->text[digits]); digits++) {
        *size = *size * 10 + (size_t)(text->text[digits] - '0');
        if (*size > MAX_COUNT) {
            return false;
        }
    }
    *text = span_after(*text, digits);
    span_take(text, "L"); /* Python 2 wrote its long integers so */
    return digits > 0;
}

static bool take_shape(struct span *text, struct header *header)
{
    if (!take_token(text, "(")) {
        return false;
    }
    while (!take_token(text, ")")) {
        if (header->rank == MAX_RANK || !take_size(text, &header->shape[header->rank++])) {
            return false;
        }
        if (!take_token(text, ",")) {
            return take_token(text, ")");
        }
    }
    return true;
}

static bool take_order(struct span *text, struct header *header)
{
    header->fortran_order = take_token(text, "True");
    return header->fortran_order || take_token(text, "False");
}

static bool take_descr(struct span *text, struct header *header)
{
    return take_string(text, &header->descr);
}

/* Reads the dictionary, which must have each of its three keys once. */
static bool take_dictionary(struct span *text, struct header *header)
{
    struct {
        const char *name;
        bool (*take)(struct span *text, struct header *header);
    } keys[] = {{"descr", take_descr}, {"fortran_order", take_order}, {"shape", take_shape}};

    if (!take_token(text, "{")) {
        return false;
    }
    for (size_t left = sizeof keys / sizeof keys[0]; left > 0; left--) {
        struct span name;
        if (!take_string(text, &name) || !take_token(text, ":")) {
            return false;
        }
        size_t i = 0;
        while (i < left && !span_is(name, keys[i].name)) {
            i++;
        }
        if (i == left || !keys[i].take(text, header)) {
            return false;
        }
        keys[i] = keys[left - 1];
        take_token(text, ",");
    }
    return take_token(text, "}");
}

static bool parse_header(struct span text, struct header *header, struct failure *failure)
{
    if (take_dictionary(&text, header)) {
        return true;
    }
    if (take_token(&text, "[")) {
        return REFUSE(failure,
                      "the array has named fields; save one of them, as numpy.save(file, a[\"name\"])");
    }
    return REFUSE(failure, "the .npy header is damaged at %s", QUOTED(text));
}

static bool find_dtype(struct span descr, uint32_t wanted, uint32_t *dtype, struct failure *failure)
{
    static const char *const codes[] = {
        [GPUTOPK_FLOAT16] = "f2", [GPUTOPK_FLOAT32] = "f4", [GPUTOPK_FLOAT64] = "f8", [GPUTOPK_INT8] = "i1",
        [GPUTOPK_INT16] = "i2",   [GPUTOPK_INT32] = "i4",   [GPUTOPK_INT64] = "i8",   [GPUTOPK_UINT8] = "u1",
        [GPUTOPK_UINT16] = "u2",  [GPUTOPK_UINT32] = "u4",  [GPUTOPK_UINT64] = "u8",
    };
    struct span code = descr;
    if (code.size && code.text[0] && strchr("<>|=", code.text[0])) {
        code = span_after(code, 1);
    }
    for (*dtype = 0; *dtype < sizeof codes / sizeof codes[0]; (*dtype)++) {
        if (codes[*dtype] && span_is(span_is(code, "b1") ? span_of("u1") : code, codes[*dtype])) {
            return true;
        }
    }
    *dtype = wanted;
    if (span_is(code, "V2")) {
        return wanted == GPUTOPK_BFLOAT16 ||
               REFUSE(failure, "the file does not say what its 2-byte elements are; pass --dtype bfloat16");
    }
    if (span_is(code, "V1") || span_is(code, "f1")) {
        return wanted == GPUTOPK_FLOAT8_E4M3FN || wanted == GPUTOPK_FLOAT8_E5M2 ||
               REFUSE(failure, "the file does not say what its 1-byte elements are; pass --dtype "
                               "float8_e4m3fn or --dtype float8_e5m2");
    }
    return REFUSE(failure, "elements of type %s cannot be ranked; save integers, or floats of up to 64 bits",
                  QUOTED(descr));
}

static bool measure(const struct header *header, size_t data_size, struct array *array,
                    struct failure *failure)
{
    array->n = header->rank ? header->shape[header->rank - 1] : 1;
    array->rows = 1;
    bool overflow = false;
    for (size_t axis = 0; axis + 1 < header->rank; axis++) {
        overflow |= __builtin_mul_overflow(array->rows, header->shape[axis], &array->rows);
    }
    overflow |= __builtin_mul_overflow(array->rows, array->n, &array->count);
    if (overflow || array->rows > MAX_COUNT || array->count > MAX_COUNT) {
        return REFUSE(failure, "the shape in the .npy header is impossibly large");
    }
    size_t needed = array->count * gputopk_dtype_size(array->dtype);
    return needed == data_size ||
           REFUSE(failure, "the shape needs %zu bytes of data but the file has %zu: %s", needed, data_size,
                  data_size < needed ? "it is cut short" : "it holds more than one array");
}

/* Copies the elements out in row-major order, reversing the bytes of each if `swap`. */
static void rearrange(const struct header *header, const char *source, bool swap, struct array *array)
{
    size_t size = gputopk_dtype_size(array->dtype);
    size_t strides[MAX_RANK];
    size_t stride = size;
    for (size_t i = 0; i < header->rank; i++) {
        size_t axis = header->fortran_order ? i : header->rank - 1 - i;
        strides[axis] = stride;
        stride *= header->shape[axis];
    }

    size_t position[MAX_RANK] = {0};
    size_t from = 0;
    char *to = array->storage;
    for (size_t i = 0; i < array->count; i++) {
        for (size_t byte = 0; byte < size; byte++) {
            *to++ = source[from + (swap ? size - 1 - byte : byte)];
        }
        for (size_t axis = header->rank; axis-- > 0;) {
            from += strides[axis];
            if (++position[axis] < header->shape[axis]) {
                break;
            }
            from -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
}

bool npy_read(const void *bytes, size_t size, uint32_t dtype, struct array *array, struct failure *failure)
{
    *array = (struct array){0};
    struct span data = {bytes, size};
    struct span text;
    struct header header = {0};
    if (!take_header(&data, &text, failure) || !parse_header(text, &header, failure) ||
        !find_dtype(header.descr, dtype, &array->dtype, failure) ||
        !measure(&header, data.size, array, failure)) {
        return false;
    }

    array->data = data.text;
    bool swap = span_take(&header.descr, ">");
    bool aligned = ((uintptr_t)data.text & (gputopk_dtype_size(array->dtype) - 1)) == 0;
    if (swap || header.fortran_order || !aligned) {
        if (!array_allocate(array, failure)) {
            return false;
        }
        rearrange(&header, data.text, swap, array);
    }
    return dtype == GPUTOPK_DTYPE_NONE || array_convert(array, dtype, failure);
}
