/* The fake device's record of who may touch which addresses. Any thread may use it. */
#ifndef TESTS_ENGINE_FAKE_MEMORY_H
#define TESTS_ENGINE_FAKE_MEMORY_H

#include "tests/engine/fake_device.h"

enum { FAKE_PINNED = -1 }; /* in place of a GPU's ordinal */

/* Aborts, since the code under test has broken a rule of CUDA's. */
void fake_require(bool condition, const char *rule);

/* Records `size` bytes at `bytes`, and returns the address by which they are known: on a GPU, a new one that
 * the host cannot touch. Returns NULL if there is no memory, or the range is pinned already. */
void *fake_memory_add(int gpu, void *bytes, size_t size);

/* Forgets the range that starts at `address`, and returns its bytes. */
void *fake_memory_remove(int gpu, const void *address, size_t *size);

/* The bytes behind addresses that must lie within one range. */
void *fake_memory_find(int gpu, const void *address, size_t size);

/* The bytes behind addresses that a kernel on this GPU uses. These may span several pinned ranges. */
void *fake_memory_reach(int gpu, const void *address, size_t size);

/* Fills in `objects` and `peak_memory`. */
void fake_memory_usage(struct fake_usage *usage);

#endif
