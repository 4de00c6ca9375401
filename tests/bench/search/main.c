/* Usage: bench-search-kernels [EMBEDDINGS.npy]
 * Times the search kernels, and prints a table. The file's first rows are taken as queries. */
#include "client/cli/file.h"
#include "client/cli/input/npy.h"
#include "tests/bench/search/measure.h"

#include <err.h>
#include <stdio.h>

enum { MILLION = 1000000, MOST_CASES = 16 };

static const struct group {
    struct corpus_spec corpus;
    struct measure_spec cases[MOST_CASES]; /* up to one without queries */
} groups[] = {
    {{"normal", MILLION, 768, GPUTOPK_DOT, 0, 0, NULL},
     {{1, 100, 0},
      {16, 100, 0},
      {64, 100, 0},
      {128, 100, 0},
      {256, 100, 0},
      {256, 10, 0},
      {1, 4096, 0},
      {1, 100, 1},
      {1, 100, 100},
      {1, 100, 5000},
      {1, 100, 9900},
      {128, 100, 1},
      {128, 100, 100},
      {128, 100, 5000},
      {128, 100, 9900}}},
    {{"normal", 10L * MILLION, 128, GPUTOPK_DOT, 0, 0, NULL},
     {{1, 10, 0}, {128, 10, 0}, {1, 10, 5000}, {128, 10, 100}}},
    {{"normal", 10L * MILLION, 384, GPUTOPK_DOT, 0, 0, NULL}, {{1, 100, 0}, {128, 100, 0}}},
    {{"normal", MILLION / 10, 1536, GPUTOPK_DOT, 0, 0, NULL}, {{1, 10, 0}, {128, 10, 0}}},
    {{"cosine", MILLION, 768, GPUTOPK_COSINE, 0, 0, NULL}, {{1, 100, 0}, {128, 100, 0}}},
    {{"l2", MILLION, 768, GPUTOPK_L2, 0, 0, NULL}, {{1, 100, 0}, {128, 100, 0}}},
    {{"1000 clusters", MILLION, 768, GPUTOPK_DOT, 1000, 0.5F, NULL}, {{1, 100, 0}, {128, 100, 0}}},
    {{"64 clusters", MILLION, 768, GPUTOPK_DOT, 64, 0.3F, NULL}, {{1, 100, 0}, {128, 100, 0}}},
    {{"near-duplicates", MILLION, 768, GPUTOPK_DOT, 100, 1e-4F, NULL}, {{1, 100, 0}, {16, 100, 0}}},
    {{"all equal", MILLION, 768, GPUTOPK_DOT, 1, 0, NULL}, {{1, 100, 0}, {16, 100, 0}}},
};

static void run_group(const struct group *group)
{
    struct corpus corpus;
    corpus_make(&corpus, group->corpus);
    for (const struct measure_spec *spec = group->cases; spec->queries; spec++) {
        struct measurement measurement = measure(&corpus, *spec);
        printf("| %s | %ld x %u | %ld | %ld | %g%% | %.0f | %ld | %ld |\n", corpus.spec.name,
               corpus.spec.rows, corpus.spec.dimension, spec->queries, spec->k,
               spec->passing ? 100.0 * (double)spec->passing / CORPUS_VALUES : 100, measurement.microseconds,
               measurement.scored, measurement.given_up);
        fflush(stdout);
    }
    corpus_free(&corpus);
}

/* Beside normal vectors of the same shape. */
static void run_file(const char *path)
{
    struct file file;
    struct array array;
    struct failure failure;
    if (!file_load(path, &file, &failure) ||
        !npy_read(file.bytes, file.size, GPUTOPK_FLOAT32, &array, &failure)) {
        errx(1, "%s", failure.text);
    }
    if (array.rows <= CORPUS_QUERIES || array.n < 1 || array.n > SEARCH_MAX_DIMENSION) {
        errx(1, "%s: needs more than %d rows, of 1 to %d numbers", path, CORPUS_QUERIES,
             SEARCH_MAX_DIMENSION);
    }
    struct group group = {
        {"file", (int64_t)array.rows - CORPUS_QUERIES, (uint32_t)array.n, GPUTOPK_DOT, .file = array.data},
        {{1, 10, 0}, {1, 100, 0}, {128, 10, 0}, {128, 100, 0}}};
    run_group(&group);
    group.corpus.name = "normal";
    group.corpus.file = NULL;
    run_group(&group);
    array_free(&array);
    file_free(&file);
}

int main(int count, char **arguments)
{
    measure_start();
    puts("| vectors | shape | queries | k | filter leaves | microseconds | rows scored | given up "
         "|\n|---|---|---|---|---|---|---|---|");
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        run_group(&groups[i]);
    }
    for (int i = 1; i < count; i++) {
        run_file(arguments[i]);
    }
    return 0;
}
