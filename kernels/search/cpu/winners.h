/* A query's best rows so far, which all threads share. They lie in its places in the job's result. */
#ifndef KERNELS_SEARCH_CPU_WINNERS_H
#define KERNELS_SEARCH_CPU_WINNERS_H

#include "kernels/search/bound.h"

#include <pthread.h>

struct search_entrant {
    int64_t id;
    float score;
};

struct search_winners {
    const struct search_job *job;
    const struct search_query *query;
    const float *vector;
    double square; /* of the vector */
    struct search_gauge gauge;

    pthread_mutex_t lock; /* for the rest, and for the places */
    struct search_outcome outcome;
    float level; /* that a row's ceiling must reach, if it is still to win */
};

/* Also writes the query's codes. */
void search_winners_open(struct search_winners *winners, const struct search_job *job, int64_t query,
                         int8_t *codes);

/* Takes eligible rows with their exact scores, or none. Returns the level, which never falls. */
float search_winners_admit(struct search_winners *winners, const struct search_entrant *entrants,
                           int64_t count);

/* Puts them best first, once no thread will admit more. */
struct search_outcome search_winners_close(struct search_winners *winners);

#endif
