/* Seeded cases for sampling: the rows and masks of a test_case, with settings and room for a result.
 *
 * These functions abort if memory runs out. */
#ifndef TESTS_SUPPORT_DRAW_CASE_H
#define TESTS_SUPPORT_DRAW_CASE_H

#include "tests/support/case.h"
#include "tests/support/draw_oracle.h"

struct draw_case {
    struct test_case rows;
    unsigned char *bytes; /* the settings' arrays and the result's, to be mirrored as one */
    size_t size;

    /* Private. */
    gputopk_sample_job job;
    unsigned char *expected; /* what `bytes` should become */
    struct draw_settings *settings;
    char text[512];
};

/* A `dtype` of CASE_ANY is one that logits may have. A `k` that is not is the job's, as a value. */
void draw_case_make(struct draw_case *test, uint64_t seed, struct case_spec spec);
void draw_case_free(struct draw_case *test);

/* The job, given rows.job and `bytes`, or mirrors of both. It fills the result in the case with CASE_GUARD.
 */
gputopk_sample_job draw_case_job(struct draw_case *test, const gputopk_job *rows, void *bytes);

/* Returns NULL if the result is the oracle's and nothing else has changed, or else a description that lasts
 * until the next call. */
const char *draw_case_check(struct draw_case *test);

#endif
