/* Search on the CPU. Threads claim runs of granules, and sift each for all queries at once (scan.h). What
 * reaches a query's level waits on that thread's shortlist (shortlist.h), and is scored exactly if it still
 * does when the list is full or the scan ends. Scored rows join the query's winners (winners.h), whose worst
 * sets the level. Nothing is guessed, so nothing is read twice, and data that defeats the bound only fills
 * the lists more often. */
#include "kernels/search/cpu/run.h"

#include "kernels/common/crew.h"
#include "kernels/common/error.h"
#include "kernels/search/cpu/scan.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LIST_PER_WINNER = 8,    /* longer lists spare few scores, and leave the level low for longer */
    LEAST_LIST = 128,       /* rows */
    THREAD_LISTS = 1 << 18, /* the most rows on all of a thread's lists */
    CLAIMS_PER_THREAD = 16, /* so that threads end together */
    LONGEST_CLAIM = 64,     /* granules */

    /* Costs, in the bytes that crew.h counts. */
    QUERIES_PER_READ = 24, /* multiplying by this many takes as long as reading the codes */
    SCORES_PER_WINNER = 4,
    SORT_COST = 1024, /* for each winner */
};

struct run {
    const struct search_job *job;
    const struct search_isa *isa;
    struct search_probe *probes;
    struct search_winners *winners;
    char *thread_memory;
    size_t thread_size;
    atomic_llong next_granule;
    atomic_llong next_query;
    atomic_uint next_thread;
    unsigned threads;
};

/* Deals out a block in whole lines. Without a start, it only measures. */
struct dealer {
    char *start;
    size_t used;
};

static void *deal(struct dealer *dealer, int64_t count, size_t size)
{
    void *dealt = dealer->start ? dealer->start + dealer->used : NULL;
    dealer->used += ((size_t)count * size + SEARCH_LINE - 1) / SEARCH_LINE * SEARCH_LINE;
    return dealt;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int32_t share_of(const struct run *run, int64_t k)
{
    return (int32_t)least((k - 1) / run->threads + 1, THREAD_LISTS);
}

static int32_t list_limit(const struct run *run, int64_t k)
{
    const struct search_job *job = run->job;
    int64_t most = least(THREAD_LISTS / job->query_count, (job->granules + 1) * SEARCH_GRANULE);
    return (int32_t)least(LEAST_LIST + LIST_PER_WINNER * share_of(run, k), most);
}

static struct search_scan make_scan(const struct run *run, struct dealer *dealer)
{
    const struct search_job *job = run->job;
    uint32_t chunks = search_chunks(job->space.dimension);
    struct search_scan scan = {.job = job, .isa = run->isa};
    scan.levels = deal(dealer, job->query_count, sizeof *scan.levels);
    scan.lists = deal(dealer, job->query_count, sizeof *scan.lists);
    scan.verdicts = deal(dealer, job->filter_count, sizeof *scan.verdicts);
    scan.spare = deal(dealer, 1, search_granule_bytes(chunks));
    scan.sieve = (struct search_sieve){run->probes, scan.levels, NULL, NULL, job->query_count, chunks};
    scan.sieve.hits = deal(dealer, job->query_count, sizeof *scan.sieve.hits);
    scan.sieve.panel = deal(dealer, 1, search_granule_bytes(chunks));

    int64_t room = list_limit(run, job->greatest_k) + SEARCH_GRANULE;
    float *ceilings = deal(dealer, job->query_count * room, sizeof *ceilings);
    struct search_place *places = deal(dealer, job->query_count * room, sizeof *places);
    if (!dealer->start) {
        return scan;
    }
    memset(scan.verdicts, 0, (size_t)job->filter_count * sizeof *scan.verdicts);
    for (int64_t i = 0; i < job->query_count; i++) {
        int64_t k = job->queries[i].k;
        scan.lists[i] =
            (struct search_shortlist){&run->winners[i],   ceilings + i * room, places + i * room, 0,
                                      list_limit(run, k), share_of(run, k)};
        scan.levels[i] = search_winners_admit(&run->winners[i], NULL, 0);
    }
    return scan;
}

static void make_run(struct run *run, struct dealer *dealer)
{
    const struct search_job *job = run->job;
    struct dealer for_thread = {0};
    make_scan(run, &for_thread);
    run->thread_size = for_thread.used;
    run->thread_memory = deal(dealer, run->threads, run->thread_size);
    run->probes = deal(dealer, job->query_count, sizeof *run->probes);
    run->winners = deal(dealer, job->query_count, sizeof *run->winners);

    uint32_t chunks = search_chunks(job->space.dimension);
    int64_t width = chunks * SEARCH_CHUNK, quads = width / SEARCH_QUAD;
    int8_t *codes = deal(dealer, job->query_count * width, sizeof *codes);
    struct search_spill *spills = deal(dealer, job->query_count * quads, sizeof *spills);
    if (!dealer->start) {
        return;
    }
    for (int64_t i = 0; i < job->query_count; i++) {
        search_winners_open(&run->winners[i], job, i, codes + i * width);
        run->probes[i] = (struct search_probe){.codes = codes + i * width,
                                               .spills = spills + i * quads,
                                               .weights = run->winners[i].gauge.weights};
    }
    run->isa->prepare(run->probes, job->query_count, chunks);
}

static void *scan_granules(void *argument)
{
    struct run *run = argument;
    const struct search_job *job = run->job;
    unsigned thread = atomic_fetch_add(&run->next_thread, 1);
    struct search_scan scan =
        make_scan(run, &(struct dealer){run->thread_memory + thread * run->thread_size, 0});

    int64_t claim = least(job->granules / run->threads / CLAIMS_PER_THREAD + 1, LONGEST_CLAIM);
    for (int64_t first; (first = atomic_fetch_add(&run->next_granule, claim)) < job->granules;) {
        search_scan_granules(&scan, first, least(first + claim, job->granules));
    }
    /* Each starts at another query, so that most find its level raised and its lock free. */
    for (int64_t i = 0; i < job->query_count; i++) {
        int64_t query = (i + job->query_count * thread / run->threads) % job->query_count;
        search_shortlist_shorten(&scan.lists[query], run->isa, 0);
    }
    return NULL;
}

static void *close_queries(void *argument)
{
    struct run *run = argument;
    for (int64_t query; (query = atomic_fetch_add(&run->next_query, 1)) < run->job->query_count;) {
        run->job->outcomes[query] = search_winners_close(&run->winners[query]);
    }
    return NULL;
}

static size_t working_size(const struct search_job *job, unsigned threads)
{
    struct dealer dealer = {0};
    make_run(&(struct run){.job = job, .threads = threads}, &dealer);
    return dealer.used;
}

static double most_winners(const struct search_job *job)
{
    return (double)least(job->total_k, job->query_count * job->granules * SEARCH_GRANULE);
}

gputopk_status search_run_with(const struct search_job *job, const struct search_isa *isa, unsigned threads)
{
    size_t size = working_size(job, threads);
    char *memory = aligned_alloc(SEARCH_LINE, size);
    if (!memory) {
        return kernels_fail(GPUTOPK_NO_MEMORY, "there is not enough memory for the search");
    }
    struct run run = {.job = job, .isa = isa, .threads = threads};
    make_run(&run, &(struct dealer){memory, 0});
    crew_run(threads, scan_granules, &run);
    unsigned sorters = (unsigned)least(threads, job->query_count);
    crew_run(crew_size(most_winners(job) * SORT_COST, CREW_THREAD_COST, sorters), close_queries, &run);
    free(memory);
    return GPUTOPK_OK;
}

static unsigned threads_for(const struct search_job *job, unsigned allowed)
{
    const struct search_space *space = &job->space;
    double codes = (double)job->granules * search_granule_bytes(search_chunks(space->dimension));
    double row_size = (double)(space->dimension * search_element_size(space->dtype));
    double cost = codes * (1 + (double)job->query_count / QUERIES_PER_READ) +
                  most_winners(job) * SCORES_PER_WINNER * row_size;
    return (unsigned)least(crew_size(cost, CREW_THREAD_COST, allowed), job->granules + 1);
}

size_t search_cpu_working_size(const struct search_job *job, unsigned threads)
{
    return job->query_count ? working_size(job, threads_for(job, threads)) : 0;
}

gputopk_status search_run_cpu(const struct search_job *job, unsigned threads)
{
    return job->query_count ? search_run_with(job, search_isa_at(0), threads_for(job, threads)) : GPUTOPK_OK;
}
