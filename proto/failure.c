#include "proto/failure.h"

#include <stdarg.h>
#include <stdio.h>

gputopk_status failure_set(struct failure *failure, gputopk_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    failure->status = status;
    return status;
}
