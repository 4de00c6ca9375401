/* A stand-in for libcuda.so.1, with the functions that libgputopk looks for. Its GPU memory faults when the
 * host touches it, and its copies need a current context. A test loads it with dlopen(). */
#ifndef TESTS_CLIENT_FAKE_DRIVER_H
#define TESTS_CLIENT_FAKE_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

#define FAKE_ALLOCATION_BYTES ((size_t)128 << 10)

/* The symbol "fake_driver". */
struct fake_driver {
    /* Takes the lowest free address. Buffer ids count from 1, and the IPC handle is that number in each byte.
     * Memory from a pool has no context and no handle. */
    char *(*allocate)(bool from_pool);
    void (*free)(char *memory);
    void *(*copy)(void *to, const void *from, size_t size); /* in either direction */
    int (*contexts_held)(void);                             /* pushed or retained */
};

#endif
