#include "client/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void progress_show(int64_t done, int64_t total, const char *what)
{
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1;
    double share = done < total ? (double)done / (double)total : 1;
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r[%-*.*s] %3.0f%%  %" PRId64 " of %" PRId64 " %s\033[K", width,
                (int)(share * width), bar, 100 * share, done, total, what);
    }
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
}
