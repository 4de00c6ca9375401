#include "client/lib/error.h"

#include <gputopk/client.h>

#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[FAILURE_TEXT_SIZE + 32];

gputopk_status error_publish(gputopk_status status, const struct failure *failure)
{
    if (status != GPUTOPK_OK) {
        snprintf(last_error, sizeof last_error, "%s: %s", gputopk_status_name(status), failure->text);
    }
    return status;
}

gputopk_status error_null(const char *parameter)
{
    struct failure failure;
    failure_set(&failure, GPUTOPK_INVALID_ARGUMENT, "%s: must not be NULL", parameter);
    return error_publish(GPUTOPK_INVALID_ARGUMENT, &failure);
}

struct errno_text error_describe(int error)
{
    char scratch[sizeof(struct errno_text)];
    struct errno_text description;
    snprintf(description.text, sizeof description.text, "%s", strerror_r(error, scratch, sizeof scratch));
    return description;
}

const char *gputopk_last_error(void)
{
    return last_error;
}
