/* What the fuzz targets share. Each checks its parser's promises, besides what the sanitizers see. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "proto/failure.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Unlike assert(), it stays in a release build. */
#define REQUIRE(condition) fuzz_require(condition, #condition, __FILE__, __LINE__)

static inline void fuzz_require(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
        abort();
    }
}

/* Takes the input's first byte, as a setting for the run; 0 if there is none. */
static inline uint8_t fuzz_take(const uint8_t **bytes, size_t *size)
{
    if (*size == 0) {
        return 0;
    }
    --*size;
    return *(*bytes)++;
}

/* An allocation of exactly this size, so that the sanitizer sees any access past it. The caller frees it. */
static inline void *fuzz_allocate(size_t size)
{
    void *memory = malloc(size ? size : 1);
    REQUIRE(memory != NULL);
    return memory;
}

static inline void *fuzz_copy(const void *bytes, size_t size)
{
    void *copy = fuzz_allocate(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

/* Shows the sanitizer a range that a parser has claimed to be readable. */
static inline void fuzz_read(const void *bytes, size_t size)
{
    if (size) {
        const volatile uint8_t *range = bytes;
        (void)range[0];
        (void)range[size - 1];
    }
}

/* A failure of the command line has a code and a text, which is escaped only when it is printed. */
static inline void fuzz_check_refusal(const struct failure *failure)
{
    REQUIRE(failure->status != GPUTOPK_OK && memchr(failure->text, '\0', sizeof failure->text));
}

/* Any other failure's text is already one safe line, whatever bytes it quotes. */
static inline void fuzz_check_failure(const struct failure *failure)
{
    fuzz_check_refusal(failure);
    for (const char *at = failure->text; *at; at++) {
        REQUIRE((uint8_t)*at >= ' ' && *at != '\x7f');
    }
}

#endif
