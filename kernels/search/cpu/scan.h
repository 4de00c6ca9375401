/* One thread's part in a job: it sifts granules into a shortlist for each query. */
#ifndef KERNELS_SEARCH_CPU_SCAN_H
#define KERNELS_SEARCH_CPU_SCAN_H

#include "kernels/search/cpu/shortlist.h"

/* What is known of a filter in the granule at hand, as a bit for each row. */
struct search_verdicts {
    int64_t granule;
    uint64_t tried;
    uint64_t passed;
};

struct search_scan {
    const struct search_job *job;
    const struct search_isa *isa;
    struct search_sieve sieve;
    float *levels; /* the sieve's */
    struct search_shortlist *lists;
    struct search_verdicts *verdicts; /* for each filter; they start as zeros */
    int8_t *spare;                    /* room for a granule */

    /* Where it is. These start as zeros. */
    int64_t segment;
    int64_t segment_start; /* the job's granules before that segment */
};

/* Takes a run of the job's granules, which lies after any that it has taken. */
void search_scan_granules(struct search_scan *scan, int64_t first, int64_t end);

#endif
