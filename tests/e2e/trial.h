/* A seeded case of tests/support as a topk request, and the check of its reply against the oracle. */
#ifndef TESTS_E2E_TRIAL_H
#define TESTS_E2E_TRIAL_H

#include "tests/e2e/params.h"
#include "tests/support/case.h"

#define SHELF_GUARD_SIZE 8 /* bytes after each array */

/* A part of an attached region, in which trials lay out their arrays one after another. */
struct shelf {
    uint64_t region;
    unsigned char *bytes; /* the region's first */
    size_t used;
    size_t end;
};

struct trial {
    struct test_case test;
    struct params params;

    /* Private. */
    const char *backend;
    bool is_plain;
    bool is_packed;
    bool has_values;
    bool has_logsumexp;
    const unsigned char *out_indices; /* on a shelf, or NULL */
    const unsigned char *out_values;
    char fault[256];
};

enum trial_form {
    TRIAL_BYTES,
    TRIAL_PLAIN /* data as lists of numbers; the case's dtype is then chosen here */
};

/* Draws a case and builds its request, which asks for `backend` ("auto", "cpu" or "gpu"). With a shelf, most
 * of the arrays that fit on it go by reference. */
void trial_make(struct trial *trial, uint64_t seed, struct case_spec spec, enum trial_form form,
                const char *backend, struct shelf *shelf);

/* Returns NULL if this is the right reply, or else what is wrong. `error` is empty for a success. */
const char *trial_check(struct trial *trial, const char *error, msgpack_object result);

void trial_free(struct trial *trial);

/* A case of every kind, of up to `elements` in all. */
struct case_spec trial_spec_within(uint64_t seed, int64_t elements);

#endif
