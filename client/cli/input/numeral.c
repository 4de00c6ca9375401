#include "client/cli/input/numeral.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_SIZE 400 /* room for the greatest float64, written out in full */
#define MINUS_SIGN "\xe2\x88\x92"
#define INFINITY_SIGN "\xe2\x88\x9e"

/* A numeral respelt as strtod() reads it, which is never longer. */
struct plain {
    char text[MAX_SIZE + 1];
    size_t size;
    size_t integer_end; /* of the sign and the digits before the mark; 0 for nan and inf */
    bool grouped;
    bool has_exponent;
};

static void append(struct plain *plain, const char *text, size_t size)
{
    memcpy(plain->text + plain->size, text, size);
    plain->size += size;
    plain->text[plain->size] = '\0';
}

static void take_sign(struct span *text, struct plain *plain)
{
    if (span_take(text, "-") || span_take(text, MINUS_SIGN)) {
        append(plain, "-", 1);
    } else {
        span_take(text, "+");
    }
}

static size_t take_digits(struct span *text, struct plain *plain)
{
    size_t count = 0;
    while (count < text->size && isdigit((unsigned char)text->text[count])) {
        count++;
    }
    append(plain, text->text, count);
    *text = span_after(*text, count);
    return count;
}

/* Takes the thousands that follow a leading group. A plain space is no separator, since it parts columns. */
static bool take_groups(struct span *text, char mark, struct plain *plain)
{
    const char *const separators[] = {mark == '.' ? "," : ".", "'", "\xe2\x80\x99" /* apostrophe */,
                                      "\xc2\xa0" /* no-break space */, "\xe2\x80\xaf" /* a narrow one */};
    for (size_t i = 0; i < sizeof separators / sizeof separators[0] && !plain->grouped; i++) {
        while (span_take(text, separators[i])) {
            plain->grouped = true;
            if (take_digits(text, plain) != 3) {
                return false;
            }
        }
    }
    return true;
}

static bool take_decimal(struct span *text, char mark, struct plain *plain)
{
    bool leading_zero = text->size && text->text[0] == '0';
    size_t digits = take_digits(text, plain);
    if (digits >= 1 && digits <= 3 && !leading_zero && !take_groups(text, mark, plain)) {
        return false;
    }
    plain->integer_end = plain->size;
    if (span_take(text, mark == '.' ? "." : ",")) {
        append(plain, ".", 1);
        size_t fraction = take_digits(text, plain);
        if (fraction == 0 && mark == ',') {
            return false; /* "1." is a number, but "1," is part of a list */
        }
        digits += fraction;
    }
    if (digits && !plain->grouped && (span_take(text, "e") || span_take(text, "E"))) {
        plain->has_exponent = true;
        append(plain, "e", 1);
        take_sign(text, plain);
        return take_digits(text, plain) > 0;
    }
    return digits > 0;
}

static bool respell(struct span text, char mark, struct plain *plain)
{
    static const char *const infinities[] = {"inf", "infinity", INFINITY_SIGN, NULL};
    static const char *const nans[] = {"nan", NULL};

    plain->size = plain->integer_end = 0;
    plain->grouped = plain->has_exponent = false;
    if (text.size > MAX_SIZE) {
        return false;
    }
    take_sign(&text, plain);
    bool infinite = span_is_among(text, infinities);
    if (infinite || span_is_among(text, nans)) {
        append(plain, infinite ? "inf" : "nan", 3);
        return true;
    }
    return take_decimal(&text, mark, plain) && text.size == 0;
}

static bool is_whole(const struct plain *plain)
{
    const char *fraction = plain->text + plain->integer_end;
    return plain->integer_end && !plain->has_exponent && strspn(fraction, ".0") == strlen(fraction);
}

/* Whether `value` is exactly the integer that `digits` spell. */
static bool is_exact(const char *digits, double value)
{
    if (fabs(value) < 0x1p53) {
        return true;
    }
    char exact[MAX_SIZE];
    snprintf(exact, sizeof exact, "%.0f", fabs(value));
    return strcmp(exact, digits + strspn(digits, "-0")) == 0;
}

static void read_integer(const char *digits, gputopk_number *number)
{
    errno = 0;
    gputopk_number integer = {GPUTOPK_INT64, {.i64 = strtoll(digits, NULL, 10)}};
    if (errno == ERANGE && digits[0] != '-') {
        errno = 0;
        integer = (gputopk_number){GPUTOPK_UINT64, {.u64 = strtoull(digits, NULL, 10)}};
    }
    if (errno != ERANGE) {
        *number = integer;
    }
}

bool numeral_check(struct span text, char mark)
{
    struct plain plain;
    return respell(text, mark, &plain);
}

bool numeral_parse(struct span text, char mark, struct numeral *numeral)
{
    struct plain plain;
    if (!respell(text, mark, &plain)) {
        return false;
    }
    errno = 0;
    double nearest = strtod(plain.text, NULL);
    *numeral = (struct numeral){
        .number = {GPUTOPK_FLOAT64, {.f64 = nearest}},
        .nearest = nearest,
        .integer_form = plain.integer_end == plain.size,
        .overflows = errno == ERANGE && isinf(nearest),
    };
    if (is_whole(&plain)) {
        plain.text[plain.integer_end] = '\0';
        numeral->needs_integer = !is_exact(plain.text, nearest);
        read_integer(plain.text, &numeral->number);
    }
    return true;
}
