/* Numbers as people write them: with a sign, an exponent, separators between thousands and either decimal
 * mark, or as nan, inf or infinity in any letter case. Nothing depends on the locale. */
#ifndef CLI_INPUT_NUMERAL_H
#define CLI_INPUT_NUMERAL_H

#include "client/cli/input/span.h"

#include <gputopk/types.h>

struct numeral {
    gputopk_number number; /* an integer if it is whole, has no exponent and fits in 64 bits */
    double nearest;        /* keeps the sign of a zero */
    bool integer_form;     /* it is written with neither a fraction nor an exponent */
    bool needs_integer;    /* it is whole, has no exponent, and differs from `nearest` */
    bool overflows;        /* it is finite, and `nearest` is not */
};

/* Whether `text` is a number when the decimal mark is `mark`, which is '.' or ','. */
bool numeral_check(struct span text, char mark);

/* The same, and reads it. */
bool numeral_parse(struct span text, char mark, struct numeral *numeral);

#endif
