/* Plans keep within a GPU's limits and their own, which needs no GPU to tell. */
#include "kernels/search/cuda/plan.h"

#include <criterion/criterion.h>

static const struct search_gpu gpus[] = {
    {40, 64 << 10, false}, {132, 227 << 10, true}, {170, 99 << 10, false}};

static struct search_plan plan_for(struct search_job job, struct search_gpu gpu)
{
    struct search_plan plan;
    job.segment_count = job.granules / 500 + 1;
    search_plan_job(&job, &(struct search_wishes){.gpu = gpu}, NULL, &plan);
    return plan;
}

Test(plan, a_scan_fits_its_gpu_and_its_scratch_is_bounded)
{
    for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++) {
        for (uint32_t dimension = 1; dimension <= SEARCH_MAX_DIMENSION; dimension += 1 + dimension / 7) {
            for (int64_t queries = 1; queries <= SEARCH_MAX_QUERIES; queries += 1 + queries / 3) {
                struct search_job job = {.space.dimension = dimension,
                                         .granules = (1 << 25) - 1,
                                         .query_count = queries,
                                         .greatest_k = SEARCH_MAX_SCAN_K};
                struct search_plan plan = plan_for(job, gpus[i]);
                cr_assert(plan.sample.shared_bytes <= gpus[i].shared_bytes &&
                          plan.scan.shared_bytes <= gpus[i].shared_bytes);
                cr_assert(plan.scratch_bytes <= (size_t)(queries <= 8 ? 32 : 256) << 20, "%ld x %u: %zu",
                          queries, dimension, plan.scratch_bytes);
            }
        }
    }
}

Test(plan, an_exhaustive_jobs_scratch_grows_with_k_alone)
{
    struct search_job job = {.space.dimension = 768,
                             .granules = 1 << 24,
                             .query_count = 16,
                             .greatest_k = 100,
                             .is_exhaustive = true};
    cr_assert(plan_for(job, gpus[0]).scratch_bytes <= 32 << 20);
    job.greatest_k = INT64_MAX;
    job.granules = 100;
    cr_assert(plan_for(job, gpus[0]).scratch_bytes <= 32 << 20);
}
