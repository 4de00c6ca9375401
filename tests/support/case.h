/* Seeded test cases: a valid job in host memory, the arrays behind it, and a check of its result.
 *
 *     struct case_spec spec = case_spec_any();
 *     struct test_case test;
 *     case_make(&test, seed, &spec);
 *     ... run test.job ...
 *     const char *fault = case_check(&test);
 *     case_free(&test);
 *
 * These functions abort if memory runs out. */
#ifndef TESTS_SUPPORT_CASE_H
#define TESTS_SUPPORT_CASE_H

#include "tests/support/pattern.h"

#include <gputopk/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    CASE_ANY = -1,
    CASE_MAX_ARRAYS = 15,
    CASE_GUARD = 0xa5 /* every byte of an output, before the job runs */
};

/* What the caller fixes. A field that is CASE_ANY is drawn from the seed. */
struct case_spec {
    int dtype;
    int64_t rows;
    int64_t n;
    int64_t k;
    int pattern;
    /* 1 draws the options of the job. 0 is a plain job: dense rows and one k, in which only direction,
     * tie-break, ordering, index_dtype and the arrays' alignment vary. */
    int options;
};

/* One allocation, aligned to 256 bytes, that ends where the job's array does. To mirror it on a device, copy
 * all `size` bytes (of outputs too, for the guards), call case_bind(), and afterwards copy outputs back. */
struct case_array {
    const char *name;
    size_t slot; /* offset of the pointer in gputopk_job */
    unsigned char *bytes;
    size_t size; /* never 0 */
    size_t lead; /* the job's pointer is bytes + lead */
    bool is_output;
};

struct test_case {
    gputopk_job job; /* the caller may change options that size no array */
    struct case_array arrays[CASE_MAX_ARRAYS];
    size_t array_count;
    uint64_t seed;
    enum pattern pattern;

    /* Private. */
    gputopk_job answered; /* what `expected` is the answer to */
    gputopk_job expected;
    char text[1024];
};

struct case_spec case_spec_any(void);

/* Drawn sizes stay below about 100,000 elements in all. */
void case_make(struct test_case *test, uint64_t seed, const struct case_spec *spec);

/* The same, but its options also include `nan: last`, `pad`, `mask_rows`, `out_offsets` and `logsumexp`. */
void case_make_with_extras(struct test_case *test, uint64_t seed, const struct case_spec *spec);

void case_free(struct test_case *test);

/* Points `job`, a copy of the case's, at a mirror of `array`. */
void case_bind(gputopk_job *job, const struct case_array *array, void *mirror);

/* Fills the outputs with CASE_GUARD again, for another run. */
void case_reset(struct test_case *test);

/* Compares the outputs with the oracle's, and the bytes around them with CASE_GUARD. Returns NULL, or a
 * description of the case and of the first difference, which lasts until the next call. The oracle runs
 * again only if `job` itself has changed. */
const char *case_check(struct test_case *test);

#ifdef __cplusplus
}
#endif

#endif
