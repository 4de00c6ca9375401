/* Why something was refused: a code for programs and a sentence for people. */
#ifndef PROTO_FAILURE_H
#define PROTO_FAILURE_H

#include <gputopk/types.h>

#define FAILURE_TEXT_SIZE 400

struct failure {
    gputopk_status status;
    char text[FAILURE_TEXT_SIZE]; /* "field: what would be right", without the code */
};

/* Fills in `failure`, cutting the text short if need be, and returns `status`. A peer's text goes through
 * text_quote() first. */
__attribute__((cold, format(printf, 3, 4))) gputopk_status
failure_set(struct failure *failure, gputopk_status status, const char *format, ...);

#endif
