/* From a scan's queries to its parts' jobs. */
#include "server/ops/search/scan.h"

#include "server/base/sizes.h"

#include <math.h>

static bool begins_search(const struct scan *scan, int64_t index)
{
    return index == 0 || scan->queries[index].search != scan->queries[index - 1].search;
}

int64_t scan_shared_numbers(const struct search_request *request)
{
    size_t count = request->excluded.count;
    for (uint32_t i = 0; i < request->condition_count; i++) {
        count += request->conditions[i].among.count;
    }
    return (int64_t)count;
}

void scan_take(struct scan *scan, struct search *search, int64_t number)
{
    struct search_job *job = &scan->job;
    const struct search_request *request = search->request;
    scan->queries[job->query_count] = (struct scan_query){search, number, false};
    if (begins_search(scan, job->query_count++)) {
        job->filter_count += request->condition_count > 0;
        job->rule_count += request->condition_count;
        job->number_count += scan_shared_numbers(request);
    }
    job->number_count += request->each_excluded ? (int64_t)request->each_excluded[number].count : 0;
    job->total_k += search->matches->width;
    job->greatest_k = count_max(job->greatest_k, search->matches->width);
}

/* Each of a scan's arrays, in the order in which they lie. The last three come once for each part. */
enum array { VECTORS, QUERIES, FILTERS, RULES, NUMBERS, SEGMENTS, IDS, SCORES, OUTCOMES, ARRAYS };

static size_t size_of(const struct scan *scan, enum array array)
{
    const struct search_job *job = &scan->job;
    const size_t sizes[ARRAYS] = {
        [VECTORS] = (size_t)job->query_count * job->space.dimension * sizeof *job->vectors,
        [QUERIES] = (size_t)job->query_count * sizeof *job->queries,
        [FILTERS] = (size_t)job->filter_count * sizeof *job->filters,
        [RULES] = (size_t)job->rule_count * sizeof *job->rules,
        [NUMBERS] = (size_t)job->number_count * sizeof *job->numbers,
        [SEGMENTS] = scan->snapshot->slice_count * sizeof *job->segments,
        [IDS] = scan->part_count * (size_t)job->total_k * sizeof *job->ids,
        [SCORES] = scan->part_count * (size_t)job->total_k * sizeof *job->scores,
        [OUTCOMES] = scan->part_count * (size_t)job->query_count * sizeof *job->outcomes,
    };
    return round_to_alignment(sizes[array]);
}

size_t scan_size(const struct scan *scan)
{
    size_t size = 0;
    for (enum array array = 0; array < ARRAYS; array++) {
        size += size_of(scan, array);
    }
    return size;
}

/* The job's lists while they are being filled. Searches that have the same conditions share one filter. */
struct lists {
    struct search_job *job;
    struct search_filter *filters;
    struct search_rule *rules;
    int64_t *numbers;
    const struct search_request *sources[SEARCH_MAX_QUERIES]; /* of each filter */
};

static struct search_list add_numbers(struct lists *lists, struct integers numbers)
{
    struct search_list list = {lists->job->number_count, (int64_t)numbers.count};
    if (numbers.count) {
        memcpy(lists->numbers + list.first, numbers.items, numbers.count * sizeof *numbers.items);
    }
    lists->job->number_count += list.count;
    return list;
}

static bool have_same_conditions(const struct search_request *one, const struct search_request *other)
{
    bool same = one->condition_count == other->condition_count;
    for (uint32_t i = 0; same && i < one->condition_count; i++) {
        const struct condition *a = &one->conditions[i], *b = &other->conditions[i];
        same = a->column == b->column && a->min == b->min && a->max == b->max &&
               a->among.count == b->among.count &&
               (!a->among.count ||
                memcmp(a->among.items, b->among.items, a->among.count * sizeof(int64_t)) == 0);
    }
    return same;
}

static int32_t add_filter(struct lists *lists, const struct search_request *request)
{
    struct search_job *job = lists->job;
    if (!request->condition_count) {
        return -1;
    }
    for (int32_t filter = 0; filter < job->filter_count; filter++) {
        if (have_same_conditions(lists->sources[filter], request)) {
            return filter;
        }
    }
    lists->sources[job->filter_count] = request;
    lists->filters[job->filter_count] =
        (struct search_filter){(int32_t)job->rule_count, (int32_t)request->condition_count};
    for (uint32_t i = 0; i < request->condition_count; i++) {
        const struct condition *condition = &request->conditions[i];
        lists->rules[job->rule_count++] = (struct search_rule){
            condition->column, condition->min, condition->max, add_numbers(lists, condition->among)};
    }
    return (int32_t)job->filter_count++;
}

static void gather_queries(const struct scan *scan, struct lists *lists, struct search_query *queries)
{
    struct search_query query = {0};
    for (int64_t i = 0; i < scan->job.query_count; i++) {
        const struct search *search = scan->queries[i].search;
        const struct search_request *request = search->request;
        int64_t number = scan->queries[i].number;
        query.at += query.k;
        if (begins_search(scan, i)) {
            query.k = search->matches->width;
            query.excluded = add_numbers(lists, request->excluded);
            query.threshold = isnan(request->threshold) ? scan_worst_score(scan) : request->threshold;
            query.filter = add_filter(lists, request);
            query.prefers_larger_id = request->tie_break == GPUTOPK_PREFER_LARGER_INDEX;
        }
        if (request->each_excluded) {
            query.excluded = add_numbers(lists, request->each_excluded[number]);
        }
        queries[i] = query;
    }
}

static void import_queries(struct scan *scan)
{
    size_t dimension = scan->job.space.dimension;
    for (int64_t i = 0; i < scan->job.query_count && !scan->has_imported; i++) {
        struct scan_query *query = &scan->queries[i];
        float *vector = scan->vectors + (size_t)i * dimension;
        if (!search_import_query(query->search, query->number, vector)) {
            query->is_unfit = true;
            memset(vector, 0, dimension * sizeof *vector);
            vector[0] = 1;
        }
    }
    scan->has_imported = true;
}

/* A GPU takes float32 queries of one search from where they lie. It gives up on any that is unfit, and the
 * exhaustive scan that follows then finds it so. */
static void aim_at_queries(struct scan *scan, struct search_work *work)
{
    const struct search *search = scan->queries->search;
    const struct vectors *queries = &search->request->queries;
    if (work->on_gpu && !scan->job.is_exhaustive && queries->dtype == GPUTOPK_FLOAT32 &&
        scan->queries[scan->job.query_count - 1].search == search) {
        work->job.vectors = (const float *)queries->data + scan->queries->number * scan->job.space.dimension;
        work->vectors_place = search->queries_place;
    } else {
        import_queries(scan);
        work->job.vectors = scan->vectors;
        work->vectors_place = NULL;
    }
}

void scan_part_aim(struct scan_part *part, bool on_gpu)
{
    struct search_segment *segments = (struct search_segment *)part->work.job.segments;
    for (int64_t i = 0; i < part->work.job.segment_count; i++) {
        segments[i] = segment_view(part->slices[i].segment, part->slices[i].rows, on_gpu);
    }
    part->work.on_gpu = on_gpu;
    aim_at_queries(part->scan, &part->work);
}

void scan_gather(struct scan *scan, void *memory)
{
    void *arrays[ARRAYS];
    for (enum array array = 0; array < ARRAYS; array++) {
        arrays[array] = memory;
        memory = (uint8_t *)memory + size_of(scan, array);
    }
    struct search_job job = scan->job;
    struct lists lists = {&job, arrays[FILTERS], arrays[RULES], arrays[NUMBERS], {0}};
    job.filter_count = job.rule_count = job.number_count = 0;
    gather_queries(scan, &lists, arrays[QUERIES]);
    scan->vectors = arrays[VECTORS];
    job.queries = arrays[QUERIES];
    job.filters = arrays[FILTERS];
    job.rules = arrays[RULES];
    job.numbers = arrays[NUMBERS];

    for (int64_t i = 0; i < (int64_t)scan->part_count; i++) {
        struct scan_part *part = &scan->parts[i];
        job.segments = (struct search_segment *)arrays[SEGMENTS] + (part->slices - scan->snapshot->slices);
        job.centre = segment_centre(part->slices->segment);
        job.segment_count = part->work.job.segment_count;
        job.granules = part->work.job.granules;
        job.ids = (int64_t *)arrays[IDS] + i * job.total_k;
        job.scores = (float *)arrays[SCORES] + i * job.total_k;
        job.outcomes = (struct search_outcome *)arrays[OUTCOMES] + i * job.query_count;
        part->work.job = job;
        scan_part_aim(part, !scan->on_cpu && part->slices->gpu != ENGINE_HOST);
    }
}
