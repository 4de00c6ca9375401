/* Single elements of the 14 dtypes: to and from numbers, and as text. Arrays may have any alignment. */
#ifndef CLI_INPUT_ELEMENT_H
#define CLI_INPUT_ELEMENT_H

#include <gputopk/types.h>

#include <stdbool.h>

struct element_text {
    char text[32];
};

/* The exact value of element `index`. */
gputopk_number element_get(const void *data, uint32_t dtype, size_t index);

/* Stores `number`, rounding it to the nearest for a float dtype. Returns false, and stores nothing, if it is
 * out of the dtype's range, or if the dtype is an integer and the number is not whole. */
bool element_set(void *data, uint32_t dtype, size_t index, gputopk_number number);

/* Few digits that read back as the same float64 or, for every narrower float, as the same float32. The
 * numbers that have no digits are "NaN", "Infinity" and "-Infinity". */
struct element_text element_format(gputopk_number number, uint32_t dtype);

/* The nearest float64. */
double number_as_double(gputopk_number number);

#endif
