#include "kernels/search/codes.h"

#include "kernels/search/cpu/isa.h"

int64_t search_import(const struct search_space *space, const void *from, uint32_t from_dtype, int64_t count,
                      void *to)
{
    return search_isa_at(0)->import(space, from, from_dtype, count, to);
}

size_t search_granule_size(const struct search_space *space)
{
    return search_granule_bytes(search_chunks(space->dimension));
}

void search_encode(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes)
{
    search_isa_at(0)->encode(space, centre, vectors, first, count, codes);
}
