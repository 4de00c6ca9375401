#include "kernels/common/crew.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum { MAX_THREADS = 256 };

static unsigned count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : MAX_THREADS;
}

unsigned crew_size(double cost, double thread_cost, unsigned allowed)
{
    /* Threads start one after another, so beyond a few, the best number grows as the root of the work. */
    double worthwhile = fmin(cost / thread_cost, 2 * sqrt(cost / thread_cost));
    if (worthwhile < 2) {
        return 1;
    }
    unsigned size = worthwhile < MAX_THREADS ? (unsigned)worthwhile : MAX_THREADS;
    allowed = allowed ? allowed : count_cores();
    return size < allowed ? size : allowed;
}

/* Starts as many of `count` threads as the system allows, deaf to the caller's signals, and says how many. */
static unsigned start_helpers(pthread_t *helpers, unsigned count, void *(*work)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* a fault is the thread's own, and must reach the caller's handler */
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    unsigned started = 0;
    while (started < count && pthread_create(&helpers[started], NULL, work, argument) == 0) {
        started++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void crew_run(unsigned size, void *(*work)(void *), void *argument)
{
    pthread_t helpers[MAX_THREADS];
    unsigned started = size > 1 ? start_helpers(helpers, size - 1, work, argument) : 0;
    work(argument);
    for (unsigned i = 0; i < started; i++) {
        pthread_join(helpers[i], NULL);
    }
}
