/* The text behind gputopk_last_error(). Inside the library a failure travels in a struct failure; a public
 * function publishes it as it returns. */
#ifndef CLIENT_LIB_ERROR_H
#define CLIENT_LIB_ERROR_H

#include "proto/failure.h"

/* Returns `status`, having published `failure` unless that is GPUTOPK_OK. */
gputopk_status error_publish(gputopk_status status, const struct failure *failure);

/* Publishes and returns GPUTOPK_INVALID_ARGUMENT, for a parameter that was NULL. */
gputopk_status error_null(const char *parameter);

struct errno_text {
    char text[80];
};

/* What strerror() says, from any thread. */
struct errno_text error_describe(int error);

#endif
