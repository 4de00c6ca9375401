/* The CPU entry for sampling. Jobs run in turn, and threads share out the rows of each. */
#include "kernels/sample/cpu/sample.h"

#include "kernels/common/error.h"
#include "kernels/sample/cpu/draw.h"
#include "kernels/topk/cpu/logits.h"
#include "kernels/topk/cpu/row.h"

#include <fenv.h>

#ifdef __FAST_MATH__
#error "-ffast-math and -Ofast would make draws, sums and searches wrong"
#endif

enum { ROW_COST = 4096, RUNS_PER_THREAD = 8 };

/* What the threads share. */
struct team {
    const struct sample_job *job;
    struct cpu_job logits;
    int64_t run_rows; /* that a thread takes at a time */
    _Atomic int64_t next_row;
    atomic_bool failed;
};

static void *work(void *argument)
{
    struct team *team = argument;
    const int64_t rows = team->job->logits.rows;
    struct draw_room room = {0};
    for (int64_t first; (first = atomic_fetch_add(&team->next_row, team->run_rows)) < rows;) {
        for (int64_t row = first; row < first + team->run_rows && row < rows && !team->failed; row++) {
            struct window window = row_window(&team->logits, row);
            if (!draw_row(team->job, &window, &room)) {
                team->failed = true;
            }
        }
    }
    draw_room_free(&room);
    return NULL;
}

static gputopk_status run(const struct sample_job *job, const struct select_settings *settings)
{
    const gputopk_job *logits = &job->logits;
    int64_t elements = logits->offsets.data ? logits->packed_size : logits->rows * logits->n;
    double cost = LOGIT_COST * (double)elements + ROW_COST * (double)logits->rows;
    unsigned threads = crew_size(cost, settings->thread_cost, settings->threads);

    struct team team = {.job = job, .logits.job = *logits};
    select_prepare(&team.logits, settings->isa);
    team.run_rows = logits->rows / (threads * RUNS_PER_THREAD) + 1;
    crew_run(logits->rows < threads ? (unsigned)logits->rows : threads, work, &team);
    return team.failed ? kernels_fail(GPUTOPK_NO_MEMORY, "there is not enough memory for sampling")
                       : GPUTOPK_OK;
}

gputopk_status sample_on_cpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                             const struct select_settings *settings)
{
    /* The caller's rounding or flush-to-zero mode must not change a draw. New threads inherit this one. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);

    struct sample_job job;
    gputopk_status status = GPUTOPK_OK;
    for (size_t i = 0; i < count && !status; i++) { /* so that nothing runs if a job is invalid */
        status = sample_job_read(jobs, i, job_size, &job);
    }
    for (size_t i = 0; i < count && !status; i++) {
        sample_job_read(jobs, i, job_size, &job);
        status = run(&job, settings);
    }
    fesetenv(&callers);
    return status;
}

gputopk_status gputopk_sample_cpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                  unsigned threads)
{
    return sample_on_cpu(jobs, count, job_size,
                         &(struct select_settings){isa_best(), threads, CREW_THREAD_COST});
}
