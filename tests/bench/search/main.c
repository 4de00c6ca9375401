/* Usage: bench-search-kernels [EMBEDDINGS.npy]
 * Times the search kernels, and prints a table. The file's first rows are taken as queries. */
#include "client/cli/file.h"
#include "client/cli/input/npy.h"
#include "tests/bench/search/measure.h"

#include <err.h>
#include <stdio.h>

enum { MILLION = 1000000, MOST_CASES = 20 };

#define CORPUS(title, count, size, ...)                                                                      \
    {                                                                                                        \
        .name = title, .rows = count, .dimension = size, .metric = __VA_ARGS__                               \
    }
#define PLAIN(queries, k)                                                                                    \
    {                                                                                                        \
        queries, k, 0, CORPUS_VALUES                                                                         \
    }
#define FILTERED(queries)                                                                                    \
    {queries, 100, 1, 1}, {queries, 100, 1, 100}, {queries, 100, 1, 5000},                                   \
    {                                                                                                        \
        queries, 100, 1, 9900                                                                                \
    }

static const struct group {
    struct corpus_spec corpus;
    struct measure_spec cases[MOST_CASES]; /* up to one without queries */
} groups[] = {
    {CORPUS("normal", MILLION, 768, GPUTOPK_DOT),
     {PLAIN(1, 100),
      PLAIN(16, 100),
      PLAIN(64, 100),
      PLAIN(128, 100),
      PLAIN(256, 100),
      PLAIN(256, 10),
      PLAIN(1, 4096),
      FILTERED(1),
      FILTERED(128),
      {128, 100, 8, 100},
      {128, 100, 100, 100}}},
    {CORPUS("normal", 10L * MILLION, 128, GPUTOPK_DOT),
     {PLAIN(1, 10), PLAIN(128, 10), {1, 10, 1, 5000}, {128, 10, 1, 5000}}},
    {CORPUS("normal", 10L * MILLION, 384, GPUTOPK_DOT), {PLAIN(1, 100), PLAIN(128, 100)}},
    {CORPUS("normal", MILLION / 10, 1536, GPUTOPK_DOT), {PLAIN(1, 10), PLAIN(128, 10)}},
    {CORPUS("cosine", MILLION, 768, GPUTOPK_COSINE), {PLAIN(1, 100), PLAIN(128, 100)}},
    {CORPUS("l2", MILLION, 768, GPUTOPK_L2), {PLAIN(1, 100), PLAIN(128, 100)}},
    {CORPUS("1000 clusters", MILLION, 768, GPUTOPK_DOT, .clusters = 1000, .spread = 0.5F),
     {PLAIN(1, 100), PLAIN(128, 100)}},
    {CORPUS("64 clusters", MILLION, 768, GPUTOPK_DOT, .clusters = 64, .spread = 0.3F),
     {PLAIN(1, 100), PLAIN(128, 100)}},
    {CORPUS("near-duplicates", MILLION, 768, GPUTOPK_DOT, .clusters = 100, .spread = 1e-4F),
     {PLAIN(1, 100), PLAIN(16, 100)}},
    {CORPUS("all equal", MILLION, 768, GPUTOPK_DOT, .clusters = 1), {PLAIN(1, 100), PLAIN(16, 100)}},
    {CORPUS("in host memory", MILLION / 5, 768, GPUTOPK_DOT, .pins_vectors = true),
     {PLAIN(1, 100), PLAIN(16, 10)}},
};

static void run_group(const struct group *group)
{
    struct corpus corpus;
    corpus_make(&corpus, group->corpus);
    for (const struct measure_spec *spec = group->cases; spec->queries; spec++) {
        struct measurement measurement = measure(&corpus, *spec);
        printf("| %s | %ld x %u | %ld | %ld | %ld | %g%% | %.0f | %ld | %ld |\n", corpus.spec.name,
               corpus.spec.rows, corpus.spec.dimension, spec->queries, spec->k, spec->filters,
               100.0 * (double)spec->passing / CORPUS_VALUES, measurement.microseconds, measurement.scored,
               measurement.given_up);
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
    struct group group = {CORPUS("file", (int64_t)array.rows - CORPUS_QUERIES, (uint32_t)array.n, GPUTOPK_DOT,
                                 .file = array.data),
                          {PLAIN(1, 10), PLAIN(1, 100), PLAIN(128, 10), PLAIN(128, 100)}};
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
    puts("| vectors | shape | queries | k | filters | each leaves | microseconds | rows scored | given up |");
    puts("|---|---|---|---|---|---|---|---|---|");
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        run_group(&groups[i]);
    }
    for (int i = 1; i < count; i++) {
        run_file(arguments[i]);
    }
    return 0;
}
