/* A progress bar on standard error, if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdint.h>

/* `what` is a plural noun. */
void progress_show(int64_t done, int64_t total, const char *what);

/* Erases the bar. Call it before printing anything else. */
void progress_clear(void);

#endif
