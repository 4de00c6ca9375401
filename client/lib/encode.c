#include "client/lib/encode.h"

#include "proto/names.h"

#include <assert.h>
#include <endian.h>
#include <msgpack.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays travel as they lie in memory");

/* The id and the number of fields are packed at full width, so that they can be filled in later. */
#define ID_AT 3
#define MAP16 0xde

struct encoder {
    struct outgoing *outgoing;
    msgpack_packer packer;
    size_t field_count_at;
    uint8_t field_count;
};

static void add_piece(struct outgoing *outgoing, const void *bytes, size_t size)
{
    assert(outgoing->piece_count < OUTGOING_MAX_PIECES);
    outgoing->pieces[outgoing->piece_count++] = (struct iovec){(void *)bytes, size};
    outgoing->size += size;
}

/* The last piece is always the text that is being written. */
static int add_text(void *context, const char *bytes, size_t size)
{
    struct outgoing *outgoing = context;
    assert(size <= OUTGOING_TEXT_SIZE - outgoing->text_size);
    memcpy(outgoing->text + outgoing->text_size, bytes, size);
    outgoing->text_size += size;
    outgoing->pieces[outgoing->piece_count - 1].iov_len += size;
    outgoing->size += size;
    return 0;
}

static void put_text(struct encoder *encoder, const char *text)
{
    size_t size = strlen(text);
    msgpack_pack_str(&encoder->packer, size);
    add_text(encoder->outgoing, text, size);
}

static void put_borrowed(struct encoder *encoder, const void *bytes, size_t size)
{
    struct outgoing *outgoing = encoder->outgoing;
    msgpack_pack_bin(&encoder->packer, size);
    if (size > 0) {
        add_piece(outgoing, bytes, size);
        add_piece(outgoing, outgoing->text + outgoing->text_size, 0);
    }
}

static void put_copied(struct encoder *encoder, const void *bytes, size_t size)
{
    msgpack_pack_bin(&encoder->packer, size);
    add_text(encoder->outgoing, bytes, size);
}

static void begin(struct encoder *encoder, struct outgoing *outgoing, const char *method)
{
    outgoing->piece_count = 0;
    outgoing->size = 0;
    outgoing->descriptor = -1;
    outgoing->text_size = 0;
    add_piece(outgoing, outgoing->text, 0);
    *encoder = (struct encoder){.outgoing = outgoing};
    msgpack_packer_init(&encoder->packer, outgoing, add_text);

    msgpack_pack_array(&encoder->packer, 4);
    msgpack_pack_int(&encoder->packer, 0);
    msgpack_pack_fix_uint32(&encoder->packer, 0);
    put_text(encoder, method);
    msgpack_pack_array(&encoder->packer, 1);
    static const uint8_t empty_map[] = {MAP16, 0, 0};
    add_text(outgoing, (const char *)empty_map, sizeof empty_map);
    encoder->field_count_at = outgoing->text_size - 1;
}

/* Starts a field of the params; its value comes next. */
static void field(struct encoder *encoder, const char *name)
{
    encoder->outgoing->text[encoder->field_count_at] = ++encoder->field_count;
    put_text(encoder, name);
}

void encode_id(struct outgoing *outgoing, uint32_t id)
{
    uint32_t big_endian = htobe32(id);
    memcpy(outgoing->text + ID_AT, &big_endian, sizeof big_endian);
}

void encode_query(struct outgoing *outgoing, const char *method)
{
    struct encoder encoder;
    begin(&encoder, outgoing, method);
}

void encode_auth(struct outgoing *outgoing, const char *token)
{
    struct encoder encoder;
    begin(&encoder, outgoing, "auth");
    field(&encoder, "token");
    put_borrowed(&encoder, token, strlen(token));
}

void encode_attach_memfd(struct outgoing *outgoing, int memfd)
{
    struct encoder encoder;
    begin(&encoder, outgoing, "attach");
    field(&encoder, "kind");
    put_text(&encoder, "memfd");
    outgoing->descriptor = memfd;
}

void encode_attach_cuda(struct outgoing *outgoing, const struct exported *exported)
{
    struct encoder encoder;
    begin(&encoder, outgoing, "attach");
    field(&encoder, "kind");
    put_text(&encoder, "cuda_ipc");
    field(&encoder, "handle");
    put_copied(&encoder, exported->handle, sizeof exported->handle);
    field(&encoder, "device");
    put_copied(&encoder, exported->device, sizeof exported->device);
}

void encode_detach(struct outgoing *outgoing, uint64_t region)
{
    struct encoder encoder;
    begin(&encoder, outgoing, "detach");
    field(&encoder, "region");
    msgpack_pack_uint64(&encoder.packer, region);
}

/* Each of these three leaves out a field that has its default. */

static void flag_field(struct encoder *encoder, const char *name, uint32_t flag)
{
    if (flag) {
        field(encoder, name);
        msgpack_pack_true(&encoder->packer);
    }
}

static void integer_field(struct encoder *encoder, const char *name, int64_t value)
{
    if (value) {
        field(encoder, name);
        msgpack_pack_int64(&encoder->packer, value);
    }
}

static void choice_field(struct encoder *encoder, const char *name, enum name_set set, uint32_t value)
{
    if (value) {
        field(encoder, name);
        put_text(encoder, name_of(set, value));
    }
}

static void put_reference(struct encoder *encoder, const struct array *array)
{
    msgpack_pack_map(&encoder->packer, 3);
    put_text(encoder, "region");
    msgpack_pack_uint64(&encoder->packer, array->region);
    put_text(encoder, "offset");
    msgpack_pack_uint64(&encoder->packer, array->offset);
    put_text(encoder, "size");
    msgpack_pack_uint64(&encoder->packer, array->size);
}

static void threshold_field(struct encoder *encoder, gputopk_number threshold)
{
    if (threshold.dtype == GPUTOPK_DTYPE_NONE) {
        return;
    }
    field(encoder, "threshold");
    if (threshold.dtype == GPUTOPK_FLOAT64) {
        msgpack_pack_double(&encoder->packer, threshold.as.f64);
    } else if (threshold.dtype == GPUTOPK_INT64) {
        msgpack_pack_int64(&encoder->packer, threshold.as.i64);
    } else {
        msgpack_pack_uint64(&encoder->packer, threshold.as.u64);
    }
}

static void option_fields(struct encoder *encoder, const gputopk_options *options)
{
    flag_field(encoder, "smallest", options->smallest);
    flag_field(encoder, "magnitude", options->magnitude);
    flag_field(encoder, "indices_only", options->indices_only);
    choice_field(encoder, "tie_break", NAMES_TIE_BREAK, options->tie_break);
    choice_field(encoder, "determinism", NAMES_DETERMINISM, options->determinism);
    choice_field(encoder, "output_ordering", NAMES_ORDERING, options->ordering);
    choice_field(encoder, "nan", NAMES_NAN, options->nan);
    choice_field(encoder, "backend", NAMES_BACKEND, options->backend);
    choice_field(encoder, "index_dtype", NAMES_DTYPE, options->index_dtype);
    choice_field(encoder, "value_dtype", NAMES_DTYPE, options->value_dtype);
    integer_field(encoder, "timeout_ms", options->timeout_ms);
    integer_field(encoder, "row_stride", options->row_stride);
    threshold_field(encoder, options->threshold);
    if (options->value_scale != 0) {
        field(encoder, "value_scale");
        msgpack_pack_double(&encoder->packer, options->value_scale);
    }
}

static void out_field(struct encoder *encoder, const struct array arrays[ARRAY_SLOTS])
{
    size_t count = (size_t)arrays[ARRAY_INDICES].by_reference + arrays[ARRAY_VALUES].by_reference;
    if (count == 0) {
        return;
    }
    field(encoder, "out");
    msgpack_pack_map(&encoder->packer, count);
    for (enum array_slot slot = ARRAY_INDICES; slot < ARRAY_SLOTS; slot++) {
        if (arrays[slot].by_reference) {
            put_text(encoder, array_name(slot));
            put_reference(encoder, &arrays[slot]);
        }
    }
}

static gputopk_status input_fields(struct encoder *encoder, const struct array arrays[ARRAY_SLOTS],
                                   struct failure *failure)
{
    for (enum array_slot slot = 0; slot < ARRAY_INDICES; slot++) {
        const struct array *array = &arrays[slot];
        if (!array->address && slot != ARRAY_DATA) {
            continue;
        }
        field(encoder, slot == ARRAY_KS ? "k" : array_name(slot));
        if (array->by_reference) {
            put_reference(encoder, array);
        } else if (array->size <= UINT32_MAX) {
            put_borrowed(encoder, array->host, array->size);
        } else {
            return failure_set(failure, GPUTOPK_TOO_LARGE,
                               "%s: %zu bytes do not fit in a message; use shared memory, from "
                               "gputopk_buffer_alloc() on a Unix socket",
                               array_name(slot), array->size);
        }
    }
    return GPUTOPK_OK;
}

gputopk_status encode_topk(struct outgoing *outgoing, const struct selection *selection,
                           struct failure *failure)
{
    struct encoder encoder;
    begin(&encoder, outgoing, "topk");
    choice_field(&encoder, "dtype", NAMES_DTYPE, selection->dtype);
    if (!selection->options.offsets) {
        field(&encoder, "shape");
        msgpack_pack_array(&encoder.packer, 2);
        msgpack_pack_int64(&encoder.packer, selection->rows);
        msgpack_pack_int64(&encoder.packer, selection->n);
    }
    if (!selection->options.ks) {
        field(&encoder, "k");
        msgpack_pack_int64(&encoder.packer, selection->k);
    }
    option_fields(&encoder, &selection->options);
    out_field(&encoder, selection->arrays);
    return input_fields(&encoder, selection->arrays, failure);
}
