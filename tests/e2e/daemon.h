/* A real gpu-topkd for a test: started in a temporary folder, on a Unix socket and a free loopback port.
 *
 * The program is $GPUTOPK_DAEMON, or else the gpu-topkd beside the running executable. It is killed if the
 * thread that started it ends first. Nothing here needs Criterion; what goes wrong is printed on standard
 * error. */
#ifndef TESTS_E2E_DAEMON_H
#define TESTS_E2E_DAEMON_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How long anything is waited for. It is generous, since only a failing test waits that long. */
#define PATIENCE_SECONDS 60

/* A list of flags for daemon_start(). */
#define FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct daemon {
    pid_t pid;                /* 0 once it has ended */
    int status;               /* then its exit status, or 128 + the signal that ended it */
    char folder[40];          /* a test may put files of its own here */
    char unix_address[64];    /* unix:PATH */
    char tcp_address[32];     /* tcp:127.0.0.1:PORT */
    char metrics_address[32]; /* empty unless the flags had --metrics tcp:127.0.0.1:0 */
};

/* Returns once the daemon is ready. `flags` may be NULL; the backend is cpu unless they name another. */
bool daemon_start(struct daemon *daemon, const char *const *flags);

/* Whether the daemon can run on a GPU here. It starts one to find out. */
bool daemon_finds_gpu(void);

/* Waits for the daemon to end by itself, killing it if it does not, and returns its status. */
int daemon_wait(struct daemon *daemon);

/* Sends SIGTERM unless it has ended, waits, removes the folder and returns the status. The log is printed
 * unless that is 0. */
int daemon_stop(struct daemon *daemon);

/* The log so far, which the caller frees. */
char *daemon_log(const struct daemon *daemon);

/* Waits until the log has `text`. */
bool daemon_await_log(struct daemon *daemon, const char *text);

int daemon_descriptor_count(const struct daemon *daemon);

/* A size from /proc/PID/status, such as "VmRSS" or "VmHWM", in bytes; -1 if it is not there. */
int64_t daemon_memory(const struct daemon *daemon, const char *name);

/* Whether it was built with a sanitizer that holds on to freed memory, so that its size says nothing. */
bool daemon_is_sanitized(const struct daemon *daemon);

/* Seconds on the monotonic clock. */
double clock_seconds(void);

/* For polling: pauses a moment and returns true, or returns false once the patience since `start` is spent.
 *
 *     for (double start = clock_seconds(); !condition() && keep_waiting(start);) {}
 */
bool keep_waiting(double start);

#endif
