#include "kernels/search/cpu/run.h"
#include "tests/kernels/search/trial.h"

#include <criterion/criterion.h>
#include <sanitizer/asan_interface.h>

/* Under AddressSanitizer, reading what a writer may be appending to then fails the test. */
static void forbid_later_rows(const struct search_job *job)
{
    uint32_t chunks = search_chunks(job->space.dimension);
    size_t row_size = job->space.dimension * search_element_size(job->space.dtype);
    for (int64_t i = 0; i < job->segment_count; i++) {
        const struct search_segment *segment = &job->segments[i];
        for (uint32_t row = (uint32_t)segment->rows; row < segment->capacity; row++) {
            const char *codes = segment->codes;
            for (size_t chunk = 0; chunk < chunks; chunk++) {
                ASAN_POISON_MEMORY_REGION(codes + search_codes_at(chunks, row) + chunk * SEARCH_CHUNK_STRIDE,
                                          SEARCH_CHUNK);
            }
            for (int64_t column = 0; column < TRIAL_COLUMNS; column++) {
                ASAN_POISON_MEMORY_REGION(&segment->columns[column * segment->capacity + row],
                                          sizeof(int64_t));
            }
            ASAN_POISON_MEMORY_REGION(codes + search_summary_at(chunks, row), sizeof(struct search_summary));
            ASAN_POISON_MEMORY_REGION((const char *)segment->vectors + row * row_size, row_size);
            ASAN_POISON_MEMORY_REGION(&segment->ends[row], sizeof(uint64_t));
        }
    }
}

static void erase_result(const struct search_job *job)
{
    memset(job->ids, 0xff, (size_t)job->total_k * sizeof *job->ids);
    memset(job->scores, 0xff, (size_t)job->total_k * sizeof *job->scores);
    memset(job->outcomes, 0xff, (size_t)job->query_count * sizeof *job->outcomes);
}

static int64_t most_scored(const struct search_job *job)
{
    int64_t most = 0;
    for (int64_t i = 0; i < job->query_count; i++) {
        most = job->outcomes[i].scored > most ? job->outcomes[i].scored : most;
    }
    return most;
}

/* Runs it with each instruction set, on one thread or several, and then as the daemon does. Returns the most
 * rows that this last run scored for a query. */
static int64_t run_trial(uint64_t seed, struct trial_spec spec)
{
    struct trial trial;
    trial_make(&trial, seed, spec);
    forbid_later_rows(&trial.job);
    for (unsigned rank = 0; search_isa_at(rank); rank++) {
        cr_assert(search_run_with(&trial.job, search_isa_at(rank), 1 + (seed + rank) % 4) == GPUTOPK_OK);
        trial_check(&trial);
        erase_result(&trial.job);
    }
    cr_assert(search_run_cpu(&trial.job, 2) == GPUTOPK_OK);
    trial_check(&trial);
    int64_t most = most_scored(&trial.job);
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
        run_trial(seed, (struct trial_spec){.space.dimension = SEARCH_MAX_DIMENSION,
                                            .rows = 70,
                                            .queries = seed % 2 ? 2 : 5});
        run_trial(seed, (struct trial_spec){.rows = 300, .queries = SEARCH_MAX_QUERIES});
        run_trial(seed, (struct trial_spec){.space.dimension = 8, .rows = 20000, .queries = 2, .k = 15000});
        run_trial(seed, (struct trial_spec){.space.dimension = 8, .rows = 3000, .segments = 1000});
    }
}

Test(cpu, lists_that_fill_again_and_again_lose_no_winner)
{
    for (enum vectors_kind kind = VECTORS_NORMAL; kind < VECTORS_KINDS; kind++) {
        run_trial(kind, (struct trial_spec){
                            .space.dimension = 12, .kind = kind, .rows = 20000, .queries = 5, .k = 20});
    }
    /* These lists are shorter than k. */
    run_trial(
        0, (struct trial_spec){.space.dimension = 4, .rows = 2500, .queries = SEARCH_MAX_QUERIES, .k = 1200});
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
        cr_assert(run_trial(metric, spec) < 100);
    }
}

Test(cpu, a_job_without_rows_has_no_winners)
{
    struct trial trial;
    trial_make(&trial, 1, (struct trial_spec){.rows = 1, .queries = 1});
    struct search_job job = trial.job;
    job.segment_count = job.granules = 0;
    cr_assert(search_run_cpu(&job, 4) == GPUTOPK_OK && job.outcomes[0].count == 0);
    trial_free(&trial);
}

Test(cpu, working_memory_is_bounded_and_a_tiny_job_takes_one_threads)
{
    struct search_job job = {.space = {384, GPUTOPK_DOT, GPUTOPK_FLOAT32},
                             .granules = 1 << 24,
                             .query_count = SEARCH_MAX_QUERIES,
                             .greatest_k = 1 << 30,
                             .total_k = INT64_C(1) << 38};
    cr_assert(search_cpu_working_size(&job, 4) < 4 * (4 << 20));
    job.granules = 16;
    job.query_count = job.greatest_k = job.total_k = 1;
    cr_assert(search_cpu_working_size(&job, 64) == search_cpu_working_size(&job, 1));
}
