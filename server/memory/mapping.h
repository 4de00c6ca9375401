/* Memory straight from the kernel. Any thread may call these. */
#ifndef SERVER_MEMORY_MAPPING_H
#define SERVER_MEMORY_MAPPING_H

#include <stddef.h>

enum { MAPPING_HUGE_PAGE = 2 << 20 };

/* Reserves `size` bytes, a whole number of pages, that cost nothing until they are written. NULL on failure.
 */
void *mapping_create(size_t size);

/* What such a mapping can occupy once its first `bytes` have been written: at most twice as much, or a page.
 */
size_t mapping_footprint(const void *base, size_t size, size_t bytes);

/* Unmaps this or any other mapping. Slow: tens of milliseconds a GiB. */
void mapping_destroy(void *base, size_t size);

#endif
