/* The answer that the contract prescribes, by scoring every row and sorting. It uses none of the product's
 * code. */
#ifndef TESTS_KERNELS_SEARCH_ORACLE_H
#define TESTS_KERNELS_SEARCH_ORACLE_H

#include "kernels/search/job.h"

float oracle_score(const struct search_space *space, const float *query, const void *row);

/* Writes the ids, scores and counts of a job that lies in host memory. */
void oracle_search(const struct search_job *job);

#endif
