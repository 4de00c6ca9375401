/* Output that is safe whatever text it carries. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "client/cli/input/span.h"

#include <gputopk/types.h>

#include <stdio.h>

/* Prints text on one line. Whatever could steer a terminal or reorder the line becomes an escape, and a byte
 * that is not UTF-8 becomes U+FFFD. */
void print_text(FILE *out, struct span text);

/* These two print to standard output. JSON has no NaN or infinities, so those become strings. */
void print_json_text(struct span text);
void print_json_number(gputopk_number number, uint32_t dtype);

/* Prints "gpu-topk: SUBJECT: message" on standard error, through print_text(). `subject` may be NULL. */
__attribute__((format(printf, 2, 3))) void print_message(const char *subject, const char *format, ...);

/* Is false, having printed such a message. */
#define COMPLAIN(...) (print_message(__VA_ARGS__), false)

/* Flushes standard output. Returns false, having said why, if any of it was lost. */
bool print_flush(void);

#endif
