/* The reply to a topk request. */
#include "proto/topk/decoder.h"

/* Shape, dtype, index_dtype and backend. */
#define DESCRIPTION_KEYS 4

/* The parts before this one have an entry for each winner. */
#define WINNER_PARTS (PART_IDS + 1)

/* A row's winners, among the entries of those parts. */
struct winners {
    int64_t first;
    int64_t count;
};

static struct winners winners_of(const struct topk *topk, int64_t row)
{
    const struct rows_request *request = &topk->base;
    const struct result_array *counts = &request->parts[PART_COUNTS];
    return (struct winners){
        .first = topk->first_entries ? topk->first_entries[row] : row * request->shape[request->rank - 1],
        .count = counts->dtype == GPUTOPK_INT32 ? ((const int32_t *)counts->elements)[row]
                                                : ((const int64_t *)counts->elements)[row],
    };
}

/* Closes the gaps that rows with fewer winners than room have left, and returns the winners of all. */
static int64_t close_up(const struct topk *topk)
{
    const struct result_array *parts = topk->base.parts;
    int64_t total = 0;
    for (int64_t row = 0; row < topk->job.rows; row++) {
        struct winners winners = winners_of(topk, row);
        for (enum rows_part part = 0; part < WINNER_PARTS && winners.first != total; part++) {
            size_t size = gputopk_dtype_size(parts[part].dtype);
            uint8_t *bytes = parts[part].elements;
            if (bytes) {
                memmove(bytes + (size_t)total * size, bytes + (size_t)winners.first * size,
                        (size_t)winners.count * size);
            }
        }
        total += winners.count;
    }
    return total;
}

static void write_nested(struct writer *writer, const struct topk *topk, enum rows_part part)
{
    writer_string(writer, rows_part_name(part));
    if (topk->base.form == FORM_PLAIN_ROWS) {
        msgpack_pack_array(&writer->packer, (size_t)topk->job.rows);
    }
    for (int64_t row = 0; row < topk->job.rows; row++) {
        struct winners winners = winners_of(topk, row);
        rows_write_list(writer, &topk->base.parts[part], winners.first, winners.count);
    }
}

gputopk_status topk_reply(const struct topk *topk, gputopk_backend backend, struct reply *reply,
                          struct failure *failure)
{
    const struct rows_request *request = &topk->base;
    bool is_packed = topk->packed && request->form == FORM_BYTES;
    int64_t total = is_packed ? close_up(topk) : 0;

    struct writer writer;
    rows_begin_reply(&writer, request, DESCRIPTION_KEYS);
    for (enum rows_part part = 0; part < ROWS_PARTS; part++) {
        const struct result_array *array = &request->parts[part];
        if (part < WINNER_PARTS && array->dtype && request->form != FORM_BYTES) {
            write_nested(&writer, topk, part);
        } else {
            rows_write_part(&writer, request, part,
                            part < WINNER_PARTS && is_packed ? (uint64_t)total : array->count);
        }
    }
    rows_write_shape(&writer, is_packed ? &total : request->shape, is_packed ? 1 : request->rank);
    rows_write_name(&writer, "dtype", NAMES_DTYPE, topk->value_dtype);
    rows_write_name(&writer, "index_dtype", NAMES_DTYPE, topk->job.index_dtype);
    rows_write_name(&writer, "backend", NAMES_BACKEND, backend);
    return reply_finish(reply, &writer, failure);
}
