/* Choosing the centre. Sizes are averaged as logarithms, so that a few huge rows count for little. */
#include "kernels/search/codes.h"
#include "kernels/search/score.h"

#define OUTLIER 64.0    /* a row whose square is this many times the typical one is left out of the mean */
#define WORTHWHILE 1.15 /* the bound's width grows with the squared distance from the centre */

static double square_of(const struct search_space *space, const void *row)
{
    return search_square(space->dimension, row, space->dtype);
}

static double stretch_of(const struct search_space *space, const void *row)
{
    return space->metric == GPUTOPK_COSINE ? 1 / sqrt(square_of(space, row)) : 1;
}

/* The geometric mean of the squares that are not zero. */
static double typical_square(const struct search_space *space, const void *const *sample, size_t count)
{
    double logarithms = 0, counted = 0;
    for (size_t i = 0; i < count; i++) {
        double square = square_of(space, sample[i]);
        if (square > 0) {
            logarithms += log(square);
            counted++;
        }
    }
    return exp(logarithms / fmax(counted, 1));
}

void search_find_centre(const struct search_space *space, const void *const *sample, size_t count,
                        float *centre)
{
    double limit =
        space->metric == GPUTOPK_COSINE ? INFINITY : OUTLIER * typical_square(space, sample, count);
    double taken = 0;
    memset(centre, 0, space->dimension * sizeof *centre);
    for (size_t i = 0; i < count; i++) {
        if (square_of(space, sample[i]) <= limit) {
            double stretch = stretch_of(space, sample[i]);
            double share = 1 / ++taken;
            for (size_t j = 0; j < space->dimension; j++) {
                double element = stretch * search_element(sample[i], space->dtype, j);
                centre[j] = (float)(centre[j] + (element - centre[j]) * share);
            }
        }
    }
}

bool search_centre_has_drifted(const struct search_space *space, const void *const *sample, size_t count,
                               const float *centre, const float *fresh)
{
    double gain = 0;
    for (size_t i = 0; i < count; i++) {
        double stretch = stretch_of(space, sample[i]);
        double before = 0, after = 0;
#pragma omp simd reduction(+ : before, after)
        for (size_t j = 0; j < space->dimension; j++) {
            double element = stretch * search_element(sample[i], space->dtype, j);
            before += (element - centre[j]) * (element - centre[j]);
            after += (element - fresh[j]) * (element - fresh[j]);
        }
        /* No one row counts for more than a factor of 100, even if it lies on a centre. */
        gain += before == after ? 0 : log((before + after / 100) / (after + before / 100));
    }
    /* A sample lies nearer to its own mean than other rows do, by (count - 1) / (count + 1). */
    double rows = (double)count;
    return count > 1 && gain / rows > log(WORTHWHILE * (rows + 1) / (rows - 1));
}
