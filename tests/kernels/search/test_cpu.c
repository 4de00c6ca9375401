#include "tests/kernels/search/trial.h"

#include <criterion/criterion.h>

/* Returns the most rows that were scored for a query. */
static int64_t run_trial(uint64_t seed, struct trial_spec spec)
{
    struct trial trial;
    trial_make(&trial, seed, spec);
    cr_assert(search_run_cpu(&trial.job, 1 + (unsigned)seed % 3) == GPUTOPK_OK);
    trial_check(&trial);
    int64_t most = 0;
    for (int64_t i = 0; i < trial.job.query_count; i++) {
        most = trial.job.outcomes[i].scored > most ? trial.job.outcomes[i].scored : most;
    }
    trial_free(&trial);
    return most;
}

Test(cpu, drawn_jobs_get_the_oracles_answer)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        run_trial(seed, (struct trial_spec){0});
    }
}

Test(cpu, the_limits_get_the_oracles_answer)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        run_trial(seed,
                  (struct trial_spec){.space.dimension = SEARCH_MAX_DIMENSION, .rows = 70, .queries = 2});
        run_trial(seed, (struct trial_spec){.rows = 300, .queries = SEARCH_MAX_QUERIES});
        run_trial(seed, (struct trial_spec){.space.dimension = 8, .rows = 20000, .queries = 2, .k = 15000});
    }
}

Test(cpu, few_rows_are_scored_even_where_they_crowd)
{
    for (uint32_t metric = GPUTOPK_DOT; metric <= GPUTOPK_L2; metric++) {
        struct trial_spec spec = {{96, metric, GPUTOPK_FLOAT32},
                                  VECTORS_CROWDED,
                                  .rows = 10000,
                                  .queries = 3,
                                  .k = 5,
                                  .is_plain = true};
        cr_assert(run_trial(metric, spec) < 500);
    }
}
