/* The request of fetch, and its reply. */
#include "proto/collection/reader.h"
#include "proto/writer.h"

enum { COLLECTION, IDS, LIMIT, AFTER, FETCH_FIELDS };

/* A reply's arrays, and the most that it takes besides their contents. */
enum {
    ARRAYS = COLLECTION_MAX_ATTRIBUTES + 2,
    TEXT_SIZE = 128 + COLLECTION_MAX_ATTRIBUTES * (COLLECTION_MAX_NAME + 8),
};

bool fetch_decode(const struct message *message, void *workspace, struct fetch_request *request,
                  struct failure *failure)
{
    static const struct field fields[FETCH_FIELDS] = {
        [COLLECTION] = FIELD("collection"),
        [IDS] = FIELD("ids"),
        [LIMIT] = {NAMED("limit"), .kind = SCALAR_NATURAL, .decoded = MEMBER(struct fetch_request, limit)},
        [AFTER] = FIELD("after"),
    };
    static const struct schema schema = {fields, FETCH_FIELDS, .is_flat = false};
    struct reader reader = {message, workspace, failure};
    struct value values[FETCH_FIELDS];
    *request = (struct fetch_request){.after = -1};
    if (!read_fields(&reader, "fetch", &schema, values, request, &request->collection)) {
        return false;
    }
    request->is_page = value_is_present(&values[LIMIT]);
    if (request->is_page == value_is_present(&values[IDS])) {
        return REFUSE(failure, "ids, limit: exactly one of them is required");
    }
    if (!value_is_present(&values[AFTER])) {
        return request->is_page || read_integers(&reader, &values[IDS], "ids", &request->ids);
    }
    return request->is_page ? read_integer(&reader, &values[AFTER], "after", &request->after)
                            : REFUSE(failure, "after: goes with limit, and not with ids");
}

static size_t columns_size(const struct collection_settings *settings, int64_t rows)
{
    return (size_t)rows * (1 + settings->attribute_count) * sizeof(int64_t);
}

static size_t room_size(void)
{
    return round_to_alignment(reply_room_size(ARRAYS, TEXT_SIZE));
}

bool fetched_size(const struct collection_settings *settings, int64_t capacity, uint64_t max_reply_bytes,
                  size_t *size, struct failure *failure)
{
    size_t arrays = columns_size(settings, capacity) + (size_t)capacity * collection_vector_size(settings);
    *size = room_size() + arrays;
    return check_reply_size((double)(arrays + TEXT_SIZE), max_reply_bytes, "fetch fewer vectors at a time",
                            failure);
}

struct fetched fetched_place(const struct collection_settings *settings, int64_t capacity, void *memory)
{
    uint8_t *columns = (uint8_t *)memory + room_size();
    return (struct fetched){.reply_room = memory,
                            .columns = (int64_t *)columns,
                            .vectors = columns + columns_size(settings, capacity),
                            .capacity = capacity};
}

static void write_column(struct writer *writer, const char *key, const struct fetched *fetched,
                         int64_t column)
{
    writer_string(writer, key);
    writer_borrow_bin(writer, fetched->columns + column * fetched->capacity,
                      (size_t)fetched->count * sizeof(int64_t));
}

gputopk_status fetched_reply(const struct fetched *fetched, const struct collection_settings *settings,
                             uint32_t id, struct reply *reply, struct failure *failure)
{
    struct writer writer;
    reply_start(&writer, id, fetched->reply_room, ARRAYS, TEXT_SIZE);
    msgpack_pack_map(&writer.packer, 5);
    write_column(&writer, "ids", fetched, 0);
    writer_string(&writer, "vectors");
    writer_borrow_bin(&writer, fetched->vectors, (size_t)fetched->count * collection_vector_size(settings));
    writer_string(&writer, "dtype");
    writer_string(&writer, name_of(NAMES_DTYPE, settings->dtype));
    writer_string(&writer, "attributes");
    msgpack_pack_map(&writer.packer, settings->attribute_count);
    for (uint32_t i = 0; i < settings->attribute_count; i++) {
        write_column(&writer, settings->attributes[i].text, fetched, i + 1);
    }
    writer_string(&writer, "version");
    msgpack_pack_uint64(&writer.packer, fetched->version);
    return reply_finish(reply, &writer, failure);
}
