/* The rows that one thread has found for a query, and not yet scored. Scoring a row costs as much as scanning
 * it for a hundred queries, so it is put off: by then, better rows have ruled most of them out. */
#ifndef KERNELS_SEARCH_CPU_SHORTLIST_H
#define KERNELS_SEARCH_CPU_SHORTLIST_H

#include "kernels/search/cpu/isa.h"
#include "kernels/search/cpu/winners.h"

struct search_place {
    uint32_t segment;
    uint32_t row;
};

/* Its rows have passed the query's filter, but may be deleted or excluded. */
struct search_shortlist {
    struct search_winners *winners;
    float *ceilings;
    struct search_place *places;
    int32_t count;
    int32_t limit; /* from which it should be shortened; the arrays have room for a granule more */
    int32_t share; /* of the winners that this thread may expect to find; 1 or more */
};

/* Scores the rows with the highest ceilings, and drops those that can then no longer win, until at most
 * `most` are left. Returns the query's level. */
float search_shortlist_shorten(struct search_shortlist *list, const struct search_isa *isa, int32_t most);

#endif
