/* What may differ from row to row: k, the window and the labels. */
#include "proto/topk/decoder.h"

#include <inttypes.h>
#include <sys/param.h>

static int64_t column_at(const gputopk_column *column, int64_t row, int64_t absent)
{
    return column->data ? ((const int64_t *)column->data)[row] : absent;
}

static int64_t row_size(const gputopk_job *job, int64_t row)
{
    return column_at(&job->offsets, row + 1, job->n) - column_at(&job->offsets, row, 0);
}

struct window {
    int64_t start;
    int64_t length;
};

static struct window window_of(const gputopk_job *job, int64_t row)
{
    int64_t start = column_at(&job->starts, row, 0);
    return (struct window){start, column_at(&job->lengths, row, row_size(job, row) - start)};
}

int64_t topk_most_winners(const gputopk_job *job, int64_t row)
{
    return MIN(window_of(job, row).length, column_at(&job->ks, row, job->k));
}

static bool read_column(struct decoder *decoder, size_t field, gputopk_column *column, int64_t *greatest)
{
    const int64_t *integers = NULL;
    bool is_valid = decode_column(decoder, field, 0, &integers, greatest);
    column->data = integers;
    return is_valid;
}

static bool read_k(struct decoder *decoder, gputopk_job *job)
{
    const struct value *value = &decoder->values[FIELD_K];
    bool is_column = value->token.kind == TOKEN_LIST || value->token.kind == TOKEN_BYTES;
    uint64_t k = 0;
    if (is_column ? !read_column(decoder, FIELD_K, &job->ks, &job->k)
                  : !value_read_natural(value, "k", &k, decoder->failure)) {
        return false;
    }
    k = is_column ? (uint64_t)job->k : k;
    job->k = k < (uint64_t)job->n ? (int64_t)k : job->n;
    return true;
}

static bool read_windows(struct decoder *decoder, gputopk_job *job)
{
    int64_t greatest;
    return (!decoder_has(decoder, FIELD_STARTS) ||
            read_column(decoder, FIELD_STARTS, &job->starts, &greatest)) &&
           (!decoder_has(decoder, FIELD_LENGTHS) ||
            read_column(decoder, FIELD_LENGTHS, &job->lengths, &greatest));
}

/* Checks that each window lies within its row, and counts the winners that they can give. */
static bool measure_windows(struct decoder *decoder, const gputopk_job *job, uint64_t *winners)
{
    if (!job->offsets.data && !job->starts.data && !job->lengths.data && !job->ks.data) {
        *winners = (uint64_t)(job->rows * job->k);
        return true;
    }
    for (int64_t row = 0; row < job->rows; row++) {
        int64_t size = row_size(job, row);
        int64_t start = window_of(job, row).start;
        if (start > size) {
            return REFUSE(decoder->failure,
                          "starts: must be at most %" PRId64 ", the length of row %" PRId64 ", got %" PRId64,
                          size, row, start);
        }
        int64_t length = window_of(job, row).length;
        if (length > size - start) {
            return REFUSE(decoder->failure,
                          "lengths: must be at most %" PRId64 " for row %" PRId64 ", which has %" PRId64
                          " elements and starts at %" PRId64 ", got %" PRId64,
                          size - start, row, size, start, length);
        }
        *winners += (uint64_t)topk_most_winners(job, row);
    }
    return true;
}

static bool read_labels(struct decoder *decoder, const int64_t **labels, uint64_t *count)
{
    if (decoder->values[FIELD_IDS].token.kind != TOKEN_MAP) {
        return decode_integers(decoder, FIELD_IDS, labels, count);
    }
    struct array ids;
    if (!decode_bytes(decoder, FIELD_IDS, SLOT_IDS, sizeof **labels, &ids)) {
        return false;
    }
    *count = ids.size / sizeof **labels;
    return decoder_check_whole(decoder, FIELD_IDS, ids.size, sizeof **labels);
}

static bool read_ids(struct decoder *decoder, gputopk_job *job)
{
    uint64_t count;
    if (!read_labels(decoder, &job->ids, &count)) {
        return false;
    }
    if (job->offsets.data) {
        return count == (uint64_t)job->packed_size ||
               REFUSE(decoder->failure,
                      "ids: must have %" PRId64 " labels, one for each element, got %" PRIu64,
                      job->packed_size, count);
    }
    if (count != (uint64_t)job->n && count != (uint64_t)(job->rows * job->n)) {
        return REFUSE(decoder->failure,
                      "ids: must have %" PRId64 " labels for all rows to share, or %" PRId64
                      ", one for each element, got %" PRIu64,
                      job->n, job->rows * job->n, count);
    }
    job->ids_stride = count == (uint64_t)job->n ? 0 : job->n;
    return true;
}

bool topk_decode_columns(struct decoder *decoder, gputopk_job *job, uint64_t *winners)
{
    *winners = 0;
    return read_k(decoder, job) && read_windows(decoder, job) && measure_windows(decoder, job, winners) &&
           (!decoder_has(decoder, FIELD_IDS) || read_ids(decoder, job));
}
