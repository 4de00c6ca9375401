/* What the service cannot beat: the same bytes moved with no selection, or selected with no moving. Each
 * function returns a median in microseconds, and exits with a message if it cannot measure. */
#ifndef TESTS_BENCH_SERVICE_CEILING_H
#define TESTS_BENCH_SERVICE_CEILING_H

#include <stddef.h>
#include <stdint.h>

/* The median time of `step`, repeated for a moment after a warm-up. */
double ceiling_median_us(void (*step)(void *context), void *context);

_Noreturn void ceiling_fail(const char *action, const char *cause);

/* So many bytes to another process over a Unix socket, and one byte back. */
double ceiling_socket_us(size_t bytes);

/* One copy from a pinned memfd to the GPU. Only in a build with CUDA. */
double ceiling_pinned_us(size_t bytes);

/* The kernels alone on float32 rows that lie on the GPU, launched back to back. Only in a build with CUDA. */
double ceiling_kernel_us(int64_t rows, int64_t n, int64_t k);

#endif
