/* A device_driver() that needs no GPU, and is stricter than a real one.
 *
 * Its GPU memory lies at addresses that the host cannot touch. It aborts on a pointer into the wrong space or
 * the wrong GPU, on a copy that spans two pinned ranges, on too little scratch, and on memory that is
 * released while enqueued work needs it. Work on a stream runs through the CPU kernels, at the two extremes
 * that a real GPU may choose: some as soon as it is enqueued, and most not until it is polled for.
 *
 * A program that links it, such as gpu-topkd-fake, can be steered from outside:
 *
 *     GPUTOPK_FAKE_GPUS=2          the number of GPUs; 1 by default. Every byte of GPU i's UUID is i + 1
 *     GPUTOPK_FAKE_FAULT=lose:77   fake_device_trip(); the kinds are lose, hang, stall, refuse and break
 *
 * An IPC handle is the path of a file, such as /proc/PID/fd/N, padded with zeros. */
#ifndef TESTS_ENGINE_FAKE_DEVICE_H
#define TESTS_ENGINE_FAKE_DEVICE_H

#include "server/device/device.h"

enum fake_fault {
    FAKE_NONE,
    FAKE_LOSE,   /* a fatal error, which shows when the stream is polled and in every call after that */
    FAKE_HANG,   /* the stream stays busy */
    FAKE_STALL,  /* the call that launches does not return */
    FAKE_REFUSE, /* that launch fails */
    FAKE_BREAK,  /* that launch fails, and so does every later one */
};

void fake_device_set_gpus(int count);

/* Brings on a fault whenever a job with rows of `n` elements is launched. FAKE_NONE ends a hang or a stall.
 */
void fake_device_trip(enum fake_fault fault, int64_t n);

/* Fails the nth call from now that can fail, counting from 1. With DEVICE_LOST, all after it fail too. */
void fake_device_fail_call(unsigned nth, enum device_status status);

/* Mends a lost or broken GPU, and forgets what was to be injected. Returns whether a failure had yet to come.
 */
bool fake_device_mend(void);

struct fake_usage {
    size_t objects;     /* allocations, pinned ranges, imports and streams that exist now */
    size_t allocations; /* calls to allocate GPU memory or pinned memory, ever */
    size_t peak_memory; /* on all GPUs together */
    size_t largest_copy;
    size_t largest_pin;
    size_t trips; /* launches that met the fault */
};

struct fake_usage fake_device_usage(void);

#endif
