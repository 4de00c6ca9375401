/* The result of search, and its reply. */
#include "proto/collection/reader.h"
#include "proto/writer.h"

#include <inttypes.h>

/* A reply's arrays, the most that it takes besides their contents, and the most for a number or a list. */
enum { ARRAYS = 3, TEXT_SIZE = 128, NUMBER_SIZE = TOKEN_MAX_HEAD_SIZE };

static const char advice[] = "ask for a smaller k, or send fewer queries at a time";

uint64_t matches_plain_numbers(const struct matches *matches)
{
    return matches->form == VECTORS_BYTES ? 0 : (uint64_t)(matches->query_count * (2 * matches->width + 1));
}

static size_t places_of(const struct matches *matches)
{
    return (size_t)(matches->query_count * matches->width);
}

static bool check_out(const struct search_request *request, enum search_slot slot, const char *name,
                      double size, struct failure *failure)
{
    const struct reference *out = &request->references[slot];
    return !out->present || (double)out->size >= size ||
           REFUSE(failure, "out.%s: must have room for %.0f bytes, got %" PRIu64, name, size, out->size);
}

bool matches_size(struct matches *matches, const struct search_request *request, int64_t count,
                  uint64_t max_reply_bytes, size_t *size, struct failure *failure)
{
    *matches = (struct matches){.query_count = request->queries.count,
                                .width = search_width(request, count),
                                .form = request->queries.form,
                                .ids = request->out[SEARCH_OUT_IDS],
                                .scores = request->out[SEARCH_OUT_SCORES],
                                .sends_ids = !request->out[SEARCH_OUT_IDS],
                                .sends_scores = !request->out[SEARCH_OUT_SCORES]};
    double queries = (double)matches->query_count, places = queries * (double)matches->width;
    double ids = places * sizeof(int64_t), scores = places * sizeof(float);
    double arrays = ids * matches->sends_ids + scores * matches->sends_scores + queries * sizeof(int64_t);
    double text = matches->form == VECTORS_BYTES ? 0 : (2 * places + 3 * queries) * NUMBER_SIZE;
    if (!check_out(request, SEARCH_OUT_IDS, "ids", ids, failure) ||
        !check_out(request, SEARCH_OUT_SCORES, "scores", scores, failure) ||
        !check_reply_size(TEXT_SIZE + (text > 0 ? text : arrays), max_reply_bytes, advice, failure)) {
        return false;
    }
    if (matches_plain_numbers(matches) > PROTO_MAX_PLAIN_NUMBERS) {
        failure_set(failure, GPUTOPK_TOO_LARGE,
                    "reply: its lists may hold at most %" PRIu32 " numbers; %s, or as bytes",
                    PROTO_MAX_PLAIN_NUMBERS, advice);
        return false;
    }
    matches->reply_text_size = TEXT_SIZE + (size_t)text;
    *size = round_to_alignment(reply_room_size(ARRAYS, matches->reply_text_size)) +
            round_to_alignment((size_t)arrays);
    return true;
}

void matches_place(struct matches *matches, void *memory)
{
    matches->reply_room = memory;
    matches->counts = (int64_t *)((uint8_t *)memory +
                                  round_to_alignment(reply_room_size(ARRAYS, matches->reply_text_size)));
    int64_t *next = matches->counts + matches->query_count;
    if (matches->sends_ids) {
        matches->ids = next;
        next += places_of(matches);
    }
    if (matches->sends_scores) {
        matches->scores = (float *)next;
    }
}

/* Plain rows have no padding. */
static void write_rows(struct writer *writer, const struct matches *matches, bool are_ids)
{
    if (matches->form == VECTORS_PLAIN_ROWS) {
        msgpack_pack_array(&writer->packer, (size_t)matches->query_count);
    }
    for (int64_t query = 0; query < matches->query_count; query++) {
        int64_t first = query * matches->width;
        msgpack_pack_array(&writer->packer, (size_t)matches->counts[query]);
        for (int64_t at = first; at < first + matches->counts[query]; at++) {
            if (are_ids) {
                msgpack_pack_int64(&writer->packer, matches->ids[at]);
            } else {
                msgpack_pack_double(&writer->packer, matches->scores[at]);
            }
        }
    }
}

static void write_lists(struct writer *writer, const struct matches *matches)
{
    writer_string(writer, "ids");
    write_rows(writer, matches, true);
    writer_string(writer, "scores");
    write_rows(writer, matches, false);
    writer_string(writer, "counts");
    msgpack_pack_array(&writer->packer, (size_t)matches->query_count);
    for (int64_t query = 0; query < matches->query_count; query++) {
        msgpack_pack_int64(&writer->packer, matches->counts[query]);
    }
}

static void write_bins(struct writer *writer, const struct matches *matches)
{
    if (matches->sends_ids) {
        writer_string(writer, "ids");
        writer_borrow_bin(writer, matches->ids, places_of(matches) * sizeof *matches->ids);
    }
    if (matches->sends_scores) {
        writer_string(writer, "scores");
        writer_borrow_bin(writer, matches->scores, places_of(matches) * sizeof *matches->scores);
    }
    writer_string(writer, "counts");
    writer_borrow_bin(writer, matches->counts, (size_t)matches->query_count * sizeof *matches->counts);
}

gputopk_status matches_reply(const struct matches *matches, uint32_t id, struct reply *reply,
                             struct failure *failure)
{
    struct writer writer;
    reply_start(&writer, id, matches->reply_room, ARRAYS, matches->reply_text_size);
    msgpack_pack_map(&writer.packer, 4U + matches->sends_ids + matches->sends_scores);
    (matches->form == VECTORS_BYTES ? write_bins : write_lists)(&writer, matches);
    writer_string(&writer, "shape");
    msgpack_pack_array(&writer.packer, matches->form == VECTORS_PLAIN_ROW ? 1 : 2);
    if (matches->form != VECTORS_PLAIN_ROW) {
        msgpack_pack_int64(&writer.packer, matches->query_count);
    }
    msgpack_pack_int64(&writer.packer, matches->width);
    writer_string(&writer, "version");
    msgpack_pack_uint64(&writer.packer, matches->version);
    writer_string(&writer, "backend");
    writer_string(&writer, name_of(NAMES_BACKEND, matches->backend));
    return reply_finish(reply, &writer, failure);
}
