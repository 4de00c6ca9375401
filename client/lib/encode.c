#include "client/lib/encode.h"

#include "client/lib/options.h"

#include <endian.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays travel as they lie in memory");

/* The id and the number of fields are packed at full width, so that they can be filled in later. */
#define ID_AT 3
#define LEAST_WIDE_MAP 16

void encode_start_in(struct outgoing *outgoing, const char *method, void *text, size_t text_size)
{
    struct writer *writer = &outgoing->writer;
    writer_start(writer, outgoing->fragments, OUTGOING_MAX_ARRAYS, text, text_size);
    msgpack_pack_array(&writer->packer, 4);
    msgpack_pack_int(&writer->packer, 0);
    msgpack_pack_fix_uint32(&writer->packer, 0);
    writer_string(writer, method);
    msgpack_pack_array(&writer->packer, 1);
    msgpack_pack_map(&writer->packer, LEAST_WIDE_MAP);
    outgoing->field_count = (uint8_t *)text + writer->size - 1;
    *outgoing->field_count = 0;
    outgoing->descriptor = -1;
}

struct writer *encode_field(struct outgoing *outgoing, const char *name)
{
    ++*outgoing->field_count;
    writer_string(&outgoing->writer, name);
    return &outgoing->writer;
}

void encode_id(struct outgoing *outgoing, uint32_t id)
{
    uint32_t big_endian = htobe32(id);
    memcpy((uint8_t *)outgoing->fragments[0].iov_base + ID_AT, &big_endian, sizeof big_endian);
}

void encode_number(struct outgoing *outgoing, const char *name, gputopk_number number)
{
    if (!number.dtype) {
        return;
    }
    msgpack_packer *packer = &encode_field(outgoing, name)->packer;
    if (number.dtype == GPUTOPK_FLOAT64) {
        msgpack_pack_double(packer, number.as.f64);
    } else if (number.dtype == GPUTOPK_INT64) {
        msgpack_pack_int64(packer, number.as.i64);
    } else {
        msgpack_pack_uint64(packer, number.as.u64);
    }
}

void encode_options(struct outgoing *outgoing, const struct schema *schema, const void *options)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
        gputopk_number value = option_get(field, options);
        if (!value.dtype) {
            continue;
        }
        if (field->kind == SCALAR_BOOLEAN) {
            msgpack_pack_true(&encode_field(outgoing, field->name)->packer);
        } else if (field->kind == SCALAR_NAME) {
            writer_string(encode_field(outgoing, field->name), name_of(field->names, (uint32_t)value.as.u64));
        } else {
            encode_number(outgoing, field->name, value);
        }
    }
}

void encode_array(struct writer *writer, const struct array *array)
{
    if (!array->by_reference) {
        writer_borrow_bin(writer, array->host, array->size);
        return;
    }
    msgpack_pack_map(&writer->packer, 3);
    writer_string(writer, "region");
    msgpack_pack_uint64(&writer->packer, array->region);
    writer_string(writer, "offset");
    msgpack_pack_uint64(&writer->packer, array->offset);
    writer_string(writer, "size");
    msgpack_pack_uint64(&writer->packer, array->size);
}

void encode_outputs(struct outgoing *request, const struct array *outputs, size_t count)
{
    size_t references = 0;
    for (size_t i = 0; i < count; i++) {
        references += outputs[i].by_reference;
    }
    if (references == 0) {
        return;
    }
    struct writer *writer = encode_field(request, "out");
    msgpack_pack_map(&writer->packer, references);
    for (size_t i = 0; i < count; i++) {
        if (outputs[i].by_reference) {
            writer_string(writer, outputs[i].name);
            encode_array(writer, &outputs[i]);
        }
    }
}
