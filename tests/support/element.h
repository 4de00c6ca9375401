/* What the bits of each dtype mean, written from the formats and apart from the product. */
#ifndef TESTS_SUPPORT_ELEMENT_H
#define TESTS_SUPPORT_ELEMENT_H

#include <gputopk/types.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Entry `index` of an array of `size`-byte entries, widened with zeros. */
uint64_t element_load(const void *array, int64_t index, size_t size);
void element_store(void *array, int64_t index, size_t size, uint64_t bits);

/* Entry `index` of an array of int32, or else of int64. */
int64_t element_load_integer(const void *array, int64_t index, uint32_t dtype);

bool element_is_float(uint32_t dtype);

/* The exact value. */
long double element_value(uint64_t bits, uint32_t dtype);

/* The bits of `value`. Integers saturate and take NaN as 0, float32 and float64 round to the nearest, and
 * narrower floats round towards zero. */
uint64_t element_of(double value, uint32_t dtype);

/* A dtype's numbers in rising order are numbered 0 to element_last_step(). This finds one of them. */
uint64_t element_at_step(uint64_t step, uint32_t dtype);
uint64_t element_last_step(uint32_t dtype);

#ifdef __cplusplus
}
#endif

#endif
