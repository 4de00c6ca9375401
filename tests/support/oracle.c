#include "tests/support/oracle.h"

#include "tests/support/arithmetic.h"
#include "tests/support/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct row {
    int64_t first; /* in the data */
    int64_t first_id;
    int64_t begin; /* the window */
    int64_t end;
    int64_t k;
    const uint32_t *mask;
};

struct entry {
    uint64_t place; /* the best element has the least */
    int64_t index;
};

void *oracle_allocate(int64_t count, size_t size)
{
    void *memory = calloc((size_t)count + 1, size);
    if (!memory) {
        abort();
    }
    return memory;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t oracle_width(const gputopk_job *job)
{
    return least(job->k, job->n);
}

int64_t oracle_out_stride(const gputopk_job *job)
{
    return job->out_stride ? job->out_stride : oracle_width(job);
}

size_t oracle_index_size(const gputopk_job *job)
{
    return job->index_dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

size_t oracle_value_size(const gputopk_job *job)
{
    return gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype);
}

/* A column's entry, clamped to low..high, or `absent` without the column. */
static int64_t column_at(const gputopk_column *column, int64_t row, int64_t low, int64_t high, int64_t absent)
{
    int64_t value = column->data ? element_load_integer(column->data, row, column->dtype) : absent;
    return value < low ? low : least(value, high);
}

int64_t oracle_entries(const gputopk_job *job)
{
    if (job->out_offsets.data) {
        return job->out_size;
    }
    return job->rows ? (job->rows - 1) * oracle_out_stride(job) + oracle_width(job) : 0;
}

struct oracle_place oracle_place(const gputopk_job *job, int64_t row)
{
    if (!job->out_offsets.data) {
        return (struct oracle_place){row * oracle_out_stride(job), oracle_width(job)};
    }
    int64_t first = column_at(&job->out_offsets, row, 0, job->out_size, 0);
    return (struct oracle_place){first,
                                 column_at(&job->out_offsets, row + 1, first, job->out_size, 0) - first};
}

static const uint32_t *mask_at(const gputopk_job *job, int64_t row)
{
    if (!job->mask_rows.data) {
        return job->mask ? job->mask + row * job->mask_stride : NULL;
    }
    int64_t number = column_at(&job->mask_rows, row, -1, job->mask_count - 1, 0);
    return number < 0 ? NULL
                      : job->mask + number * (job->mask_stride ? job->mask_stride : (job->n + 31) / 32);
}

static bool is_masked(const struct row *row, int64_t index)
{
    return row->mask && !(row->mask[index / 32] >> index % 32 & 1);
}

static struct row row_at(const gputopk_job *job, int64_t index)
{
    struct row row = {.first = index * (job->row_stride ? job->row_stride : job->n),
                      .first_id = index * job->ids_stride};
    int64_t n = job->n;
    if (job->offsets.data) {
        row.first = row.first_id = column_at(&job->offsets, index, 0, job->packed_size, 0);
        n = least(n, column_at(&job->offsets, index + 1, row.first, job->packed_size, 0) - row.first);
    }
    row.begin = column_at(&job->starts, index, 0, n, 0);
    row.end = row.begin + column_at(&job->lengths, index, 0, n - row.begin, n);
    row.k = least(column_at(&job->ks, index, 0, job->k, job->k), oracle_place(job, index).size);
    row.mask = mask_at(job, index);
    return row;
}

static uint64_t bits_at(const gputopk_job *job, const struct row *row, int64_t index)
{
    return element_load(job->data, row->first + index, gputopk_dtype_size(job->dtype));
}

/* The number that an element is ranked by. */
static long double score_at(const gputopk_job *job, const struct row *row, int64_t index)
{
    long double value = element_value(bits_at(job, row, index), job->dtype);
    return job->magnitude ? fabsl(value) : value;
}

/* A score as an integer, only because those sort much faster than long doubles. */
static uint64_t place_of(const gputopk_job *job, long double score)
{
    const uint64_t middle = UINT64_C(1) << 63;
    uint64_t rising = UINT64_MAX;
    if (isnan(score) && job->nan == GPUTOPK_NAN_LAST) {
        return UINT64_MAX;
    }
    if (!element_is_float(job->dtype)) {
        rising = (uint64_t)(job->dtype >= GPUTOPK_UINT8 || job->magnitude ? score : score + middle);
    } else if (!isnan(score)) {
        uint64_t size = element_of(fabs((double)score), GPUTOPK_FLOAT64);
        rising = score < 0 ? middle - size : middle + size;
    }
    return job->smallest ? rising : ~rising;
}

static bool passes_threshold(const gputopk_job *job, long double score)
{
    const gputopk_number *threshold = &job->threshold;
    if (!threshold->dtype) {
        return true;
    }
    if (isnan(score)) {
        return !job->smallest && job->nan != GPUTOPK_NAN_LAST;
    }
    long double bound = element_value(threshold->as.u64, threshold->dtype);
    if (element_is_float(job->dtype) && job->dtype != GPUTOPK_FLOAT64) {
        bound = (float)(double)bound;
    }
    return job->smallest ? score <= bound : score >= bound;
}

/* Lists the elements that may win, by rising index, and returns how many there are. */
static int64_t list_candidates(const gputopk_job *job, int64_t row_index, struct entry *entries,
                               bool *has_nan)
{
    struct row row = row_at(job, row_index);
    int64_t count = 0;
    for (int64_t i = row.begin; i < row.end; i++) {
        if (is_masked(&row, i)) {
            continue;
        }
        long double score = score_at(job, &row, i);
        *has_nan |= isnan(score) != 0;
        bool omitted = isnan(score) && job->nan == GPUTOPK_NAN_OMIT;
        bool unlabelled = job->ids && job->ids[row.first_id + i] == -1;
        if (!omitted && !unlabelled && passes_threshold(job, score)) {
            entries[count++] = (struct entry){place_of(job, score), i};
        }
    }
    return count;
}

/* A stable merge sort, by place or else by index. `spare` has room for `count` entries. */
static void sort(struct entry *entries, struct entry *spare, int64_t count, bool by_index)
{
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run) {
            int64_t middle = least(first + run, count);
            int64_t end = least(middle + run, count);
            int64_t left = first;
            int64_t right = middle;
            struct entry *out = spare + first;
            while (left < middle && right < end) {
                bool right_first = by_index ? entries[right].index < entries[left].index
                                            : entries[right].place < entries[left].place;
                *out++ = entries[right_first ? right : left];
                right += right_first;
                left += !right_first;
            }
            bool left_remains = left < middle;
            memcpy(out, entries + (left_remains ? left : right),
                   (size_t)(left_remains ? middle - left : end - right) * sizeof *out);
        }
        memcpy(entries, spare, (size_t)count * sizeof *entries);
    }
}

/* Moves the winners to the front, in the order asked for. */
static void arrange(const gputopk_job *job, struct entry *entries, struct entry *spare, int64_t count,
                    int64_t winners)
{
    for (int64_t i = 0; job->tie_break == GPUTOPK_PREFER_LARGER_INDEX && i < count / 2; i++) {
        struct entry first = entries[i];
        entries[i] = entries[count - 1 - i];
        entries[count - 1 - i] = first;
    }
    sort(entries, spare, count, false);
    if (job->ordering != GPUTOPK_RANKED) {
        sort(entries, spare, winners, true);
    }
    if (job->ordering != GPUTOPK_RANKED && job->ordering != GPUTOPK_BY_INDEX) {
        sort(entries, spare, winners, false);
    }
}

static uint64_t value_at(const gputopk_job *job, const struct row *row, int64_t index)
{
    uint64_t bits = bits_at(job, row, index);
    if (!job->value_dtype) {
        return bits;
    }
    double scale = job->value_scale != 0 ? job->value_scale : 1;
    return element_of((double)element_value(bits, job->dtype) * scale, job->value_dtype);
}

static uint64_t padding_of(const gputopk_job *job)
{
    uint32_t dtype = job->value_dtype ? job->value_dtype : job->dtype;
    return job->pad ? element_at_step(job->smallest ? element_last_step(dtype) : 0, dtype) : 0;
}

void oracle_logits(const gputopk_job *job, int64_t row_index, float *logits)
{
    struct row row = row_at(job, row_index);
    for (int64_t i = 0; i < job->n; i++) {
        bool is_seen = i >= row.begin && i < row.end && !is_masked(&row, i);
        logits[i] = is_seen ? (float)element_value(bits_at(job, &row, i), job->dtype) : -INFINITY;
        logits[i] = isnan(logits[i]) && job->nan == GPUTOPK_NAN_OMIT ? -INFINITY : logits[i];
    }
}

static void write_logsumexp(const gputopk_job *job)
{
    float *logits = oracle_allocate(job->n, sizeof *logits);
    for (int64_t row = 0; row < job->rows; row++) {
        oracle_logits(job, row, logits);
        job->logsumexp[row] = arithmetic_logsumexp(logits, job->n);
    }
    free(logits);
}

static void write_row(const gputopk_job *job, int64_t row_index, const struct entry *entries, int64_t winners)
{
    struct row row = row_at(job, row_index);
    struct oracle_place place = oracle_place(job, row_index);
    for (int64_t i = 0; i < place.size; i++) {
        int64_t at = place.first + i;
        int64_t index = i < winners ? entries[i].index : -1;
        if (job->indices) {
            element_store(job->indices, at, oracle_index_size(job), (uint64_t)index);
        }
        if (job->values) {
            element_store(job->values, at, oracle_value_size(job),
                          index < 0 ? padding_of(job) : value_at(job, &row, index));
        }
        if (job->winner_ids) {
            job->winner_ids[at] = index < 0 || !job->ids ? -1 : job->ids[row.first_id + index];
        }
    }
    if (job->counts) {
        element_store(job->counts, row_index, oracle_index_size(job), (uint64_t)winners);
    }
}

void oracle_select(const gputopk_job *job)
{
    struct entry *entries = oracle_allocate(job->n, sizeof *entries);
    struct entry *spare = oracle_allocate(job->n, sizeof *spare);
    int64_t nan_row = -1;
    for (int64_t row = 0; row < job->rows; row++) {
        bool has_nan = false;
        int64_t count = list_candidates(job, row, entries, &has_nan);
        int64_t winners = least(count, row_at(job, row).k);
        arrange(job, entries, spare, count, winners);
        write_row(job, row, entries, winners);
        nan_row = has_nan && nan_row < 0 ? row : nan_row;
    }
    if (job->nan == GPUTOPK_NAN_RAISE) {
        *job->nan_row = nan_row;
    }
    if (job->logsumexp) {
        write_logsumexp(job);
    }
    free(spare);
    free(entries);
}

bool oracle_ties(const gputopk_job *job, int64_t row_index, int64_t index, int64_t other_index)
{
    struct row row = row_at(job, row_index);
    return place_of(job, score_at(job, &row, index)) == place_of(job, score_at(job, &row, other_index));
}
