#include "kernels/search/cpu/scan.h"

#include "kernels/search/eligible.h"

/* Costs, counted in exact scores. */
enum {
    READ_COST = 8,   /* of reading a granule's codes; each query adds about 1 */
    FILTER_COST = 2, /* of trying a filter on a granule */
};

struct granule {
    const struct search_segment *segment;
    int64_t number; /* in the job */
    uint64_t rows;  /* a bit for each that it has */
    struct search_place first;
};

static struct granule find_granule(struct search_scan *scan, int64_t number)
{
    const struct search_segment *segment = &scan->job->segments[scan->segment];
    while ((number - scan->segment_start) * SEARCH_GRANULE >= segment->rows) {
        scan->segment_start += (segment->rows + SEARCH_GRANULE - 1) / SEARCH_GRANULE;
        segment = &scan->job->segments[++scan->segment];
    }
    int64_t row = (number - scan->segment_start) * SEARCH_GRANULE;
    uint64_t rows =
        segment->rows - row < SEARCH_GRANULE ? (UINT64_C(1) << (segment->rows - row)) - 1 : UINT64_MAX;
    return (struct granule){segment, number, rows, {(uint32_t)scan->segment, (uint32_t)row}};
}

/* The rest of a segment's last granule may be being written, so its rows are copied out. */
static const int8_t *codes_of(const struct search_scan *scan, const struct granule *granule)
{
    uint32_t chunks = scan->sieve.chunks;
    const int8_t *codes =
        (const int8_t *)granule->segment->codes + search_codes_at(chunks, granule->first.row);
    if (granule->rows == UINT64_MAX) {
        return codes;
    }
    uint32_t count = (uint32_t)granule->segment->rows - granule->first.row;
    memset(scan->spare, 0, search_granule_bytes(chunks));
    for (uint32_t row = 0; row < count; row++) {
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            size_t at = search_codes_at(chunks, row) + chunk * SEARCH_CHUNK_STRIDE;
            memcpy(scan->spare + at, codes + at, SEARCH_CHUNK);
        }
    }
    size_t at = search_summary_at(chunks, 0);
    memcpy(scan->spare + at, codes + at, count * sizeof(struct search_summary));
    return scan->spare;
}

static uint64_t try_filter(const struct search_job *job, struct search_filter filter,
                           const struct granule *granule, uint64_t rows)
{
    for (int32_t i = filter.first; rows && i < filter.first + filter.count; i++) {
        const struct search_rule *rule = &job->rules[i];
        const int64_t *values =
            granule->segment->columns + rule->column * granule->segment->capacity + granule->first.row;
        uint64_t passed = 0;
        for (; rows; rows &= rows - 1) {
            int row = __builtin_ctzll(rows);
            passed |= (uint64_t)search_rule_holds(rule, job->numbers, values[row]) << row;
        }
        rows = passed;
    }
    return rows;
}

/* Which of `rows` pass a query's filter. No row is tried twice for queries that share one. */
static uint64_t passing(const struct search_scan *scan, int64_t query, const struct granule *granule,
                        uint64_t rows)
{
    int32_t filter = scan->job->queries[query].filter;
    if (filter < 0) {
        return rows;
    }
    struct search_verdicts *verdicts = &scan->verdicts[filter];
    if (verdicts->granule != granule->number) {
        *verdicts = (struct search_verdicts){.granule = granule->number};
    }
    verdicts->passed |= try_filter(scan->job, scan->job->filters[filter], granule, rows & ~verdicts->tried);
    verdicts->tried |= rows;
    return rows & verdicts->passed;
}

/* Without `ceilings`, the rows will be scored whatever the level. */
static void enlist(const struct search_scan *scan, int64_t query, const struct granule *granule,
                   uint64_t rows, const float *ceilings)
{
    struct search_shortlist *list = &scan->lists[query];
    for (rows = passing(scan, query, granule, rows); rows; rows &= rows - 1) {
        uint32_t row = (uint32_t)__builtin_ctzll(rows);
        list->ceilings[list->count] = ceilings ? ceilings[row] : INFINITY;
        list->places[list->count++] = (struct search_place){granule->first.segment, granule->first.row + row};
    }
    if (list->count >= list->limit) {
        scan->levels[query] = search_shortlist_shorten(list, scan->isa, list->limit / 2);
    }
}

/* Whether the filters leave so few rows that scoring them all is cheaper than sifting. */
static bool is_sparse(const struct search_scan *scan, const struct granule *granule)
{
    const struct search_job *job = scan->job;
    int64_t to_spend = READ_COST + job->query_count - FILTER_COST * (job->filter_count - 1);
    for (int64_t query = 0; to_spend >= 0 && query < job->query_count; query++) {
        to_spend -= __builtin_popcountll(passing(scan, query, granule, granule->rows));
    }
    return to_spend >= 0;
}

void search_scan_granules(struct search_scan *scan, int64_t first, int64_t end)
{
    /* Trying the filters on every row is dear, so it ends with the first granule for which it does not pay.
     */
    bool skips_codes = true;
    for (int64_t number = first; number < end; number++) {
        struct granule granule = find_granule(scan, number);
        skips_codes = skips_codes && is_sparse(scan, &granule);
        if (skips_codes) {
            for (int64_t query = 0; query < scan->job->query_count; query++) {
                enlist(scan, query, &granule, granule.rows, NULL);
            }
            continue;
        }
        int64_t found = scan->isa->sift(&scan->sieve, codes_of(scan, &granule));
        for (const struct search_hits *hits = scan->sieve.hits; found--; hits++) {
            enlist(scan, hits->query, &granule, hits->rows & granule.rows, hits->ceilings);
        }
    }
}
