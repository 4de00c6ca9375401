/* Threads that live for one call, so that the library keeps no state and is safe across fork(). */
#ifndef KERNELS_COMMON_CREW_H
#define KERNELS_COMMON_CREW_H

/* The least work that is worth a thread, in bytes that could be scanned instead: a few times what it takes to
 * start one. */
enum { CREW_THREAD_COST = 1 << 20 };

/* How many threads suit work of `cost`: at least 1, and at most `allowed`, where 0 means one for each core.
 */
unsigned crew_size(double cost, double thread_cost, unsigned allowed);

/* Calls work(argument) on this thread and on as many more, up to `size` in all, as the system allows. Returns
 * once all have. `size` is no more than crew_size() has returned. */
void crew_run(unsigned size, void *(*work)(void *), void *argument);

#endif
