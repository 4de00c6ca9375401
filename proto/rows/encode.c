/* The keys and values of a reply. */
#include "proto/reply.h"
#include "proto/rows/result.h"

void rows_begin_reply(struct writer *writer, const struct rows_request *request, size_t more_keys)
{
    size_t keys = more_keys;
    for (enum rows_part part = 0; part < ROWS_PARTS; part++) {
        keys += request->parts[part].dtype != GPUTOPK_DTYPE_NONE;
    }
    reply_start(writer, request->id, request->reply_room, ROWS_PARTS, request->reply_text_size);
    msgpack_pack_map(&writer->packer, keys);
}

const char *rows_part_name(enum rows_part part)
{
    static const char *const names[ROWS_PARTS] = {
        [PART_INDICES] = "indices",   [PART_VALUES] = "values", [PART_IDS] = "ids",
        [PART_LOGPROBS] = "logprobs", [PART_COUNTS] = "counts", [PART_LOGSUMEXP] = "logsumexp",
    };
    return names[part];
}

/* The dtypes that plain data, or a cast of them, can have. */
static void pack_element(msgpack_packer *packer, const struct result_array *array, int64_t index)
{
    const void *elements = array->elements;
    switch (array->dtype) {
    case GPUTOPK_FLOAT32:
        msgpack_pack_double(packer, ((const float *)elements)[index]);
        break;
    case GPUTOPK_FLOAT64:
        msgpack_pack_double(packer, ((const double *)elements)[index]);
        break;
    case GPUTOPK_INT8:
        msgpack_pack_int8(packer, ((const int8_t *)elements)[index]);
        break;
    case GPUTOPK_INT16:
        msgpack_pack_int16(packer, ((const int16_t *)elements)[index]);
        break;
    case GPUTOPK_INT32:
        msgpack_pack_int32(packer, ((const int32_t *)elements)[index]);
        break;
    case GPUTOPK_INT64:
        msgpack_pack_int64(packer, ((const int64_t *)elements)[index]);
        break;
    case GPUTOPK_UINT8:
        msgpack_pack_uint8(packer, ((const uint8_t *)elements)[index]);
        break;
    case GPUTOPK_UINT16:
        msgpack_pack_uint16(packer, ((const uint16_t *)elements)[index]);
        break;
    case GPUTOPK_UINT32:
        msgpack_pack_uint32(packer, ((const uint32_t *)elements)[index]);
        break;
    default:
        msgpack_pack_uint64(packer, ((const uint64_t *)elements)[index]);
        break;
    }
}

void rows_write_list(struct writer *writer, const struct result_array *array, int64_t first, int64_t count)
{
    msgpack_pack_array(&writer->packer, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        pack_element(&writer->packer, array, first + i);
    }
}

void rows_write_part(struct writer *writer, const struct rows_request *request, enum rows_part part,
                     uint64_t count)
{
    const struct result_array *array = &request->parts[part];
    if (!array->dtype) {
        return;
    }
    writer_string(writer, rows_part_name(part));
    if (request->form == FORM_BYTES) {
        writer_borrow_bin(writer, array->elements, count * gputopk_dtype_size(array->dtype));
    } else {
        rows_write_list(writer, array, 0, (int64_t)count);
    }
}

void rows_write_shape(struct writer *writer, const int64_t *shape, uint32_t rank)
{
    writer_string(writer, "shape");
    msgpack_pack_array(&writer->packer, rank);
    for (uint32_t i = 0; i < rank; i++) {
        msgpack_pack_int64(&writer->packer, shape[i]);
    }
}

void rows_write_name(struct writer *writer, const char *key, enum name_set set, uint32_t value)
{
    writer_string(writer, key);
    writer_string(writer, name_of(set, value));
}
