/* Where a row's codes lie, for host and device. bound.h says what they mean.
 *
 * A row has a signed byte, from -127 to 127, for each dimension, and zeros up to a whole chunk. A granule is
 *
 *     int8_t codes[SEARCH_GRANULE / SEARCH_GROUP][chunks][SEARCH_GROUP][SEARCH_CHUNK];
 *     struct search_summary summaries[SEARCH_GRANULE];
 *
 * A chunk of a group is thus one load for a warp, in the order that its tensor core wants, and a chunk of a
 * row is one vector of AVX-512. No byte belongs to two rows. */
#ifndef KERNELS_SEARCH_LAYOUT_H
#define KERNELS_SEARCH_LAYOUT_H

#include "kernels/common/portable.h"
#include "kernels/search/job.h"

enum {
    SEARCH_CHUNK = 64, /* codes */
    SEARCH_GROUP = 8,  /* rows */
    SEARCH_CHUNK_STRIDE = SEARCH_GROUP * SEARCH_CHUNK,
};

struct search_summary {
    float offset;
    uint16_t scale; /* a bfloat16 */
    uint8_t error;
    uint8_t norm;
};

HOST_DEVICE uint32_t search_chunks(uint32_t dimension)
{
    return (dimension + SEARCH_CHUNK - 1) / SEARCH_CHUNK;
}

HOST_DEVICE uint32_t search_granule_bytes(uint32_t chunks)
{
    return SEARCH_GRANULE * (chunks * SEARCH_CHUNK + (uint32_t)sizeof(struct search_summary));
}

/* How far into a segment's codes a row's first chunk lies. */
HOST_DEVICE size_t search_codes_at(uint32_t chunks, uint32_t row)
{
    return (size_t)(row / SEARCH_GRANULE) * search_granule_bytes(chunks) +
           (row % SEARCH_GRANULE / SEARCH_GROUP * chunks * SEARCH_CHUNK_STRIDE +
            row % SEARCH_GROUP * SEARCH_CHUNK);
}

HOST_DEVICE size_t search_summary_at(uint32_t chunks, uint32_t row)
{
    return (size_t)(row / SEARCH_GRANULE) * search_granule_bytes(chunks) +
           (SEARCH_GRANULE * chunks * SEARCH_CHUNK +
            row % SEARCH_GRANULE * (uint32_t)sizeof(struct search_summary));
}

#endif
