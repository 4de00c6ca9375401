/* The arrays of a result: their sizes, their place in memory, and their encoding. */
#ifndef PROTO_ROWS_RESULT_H
#define PROTO_ROWS_RESULT_H

#include "proto/rows/decoder.h"
#include "proto/writer.h"

static inline uint64_t result_array_size(const struct result_array *array)
{
    return saturating_multiply(array->count, gputopk_dtype_size(array->dtype));
}

/* The most that MessagePack takes for an integer from -1 to `greatest`, or for the head of a list as long. */
static inline uint64_t plain_index_size(int64_t greatest)
{
    if (greatest < 16) {
        return 1;
    }
    return greatest <= UINT16_MAX ? 1 + sizeof(uint16_t) : 1 + sizeof(uint32_t);
}

/* Allows for a plain reply of so many numbers, which take `size` bytes. */
bool decoder_size_plain_reply(struct decoder *decoder, uint64_t numbers, uint64_t size,
                              uint64_t max_reply_bytes);

/* The last step of decoding, once `parts` are described: checks that they fit a reply, and sets
 * `result_size`, with `spare_size` bytes for the method's own use. */
bool decoder_size_result(struct decoder *decoder, uint64_t max_reply_bytes, size_t spare_size);

/* Points `parts` into `memory`, and returns the spare bytes, which are aligned. */
void *rows_place_result(struct rows_request *request, void *memory);

/* Begins a reply that has a key for each of the request's parts, and `more_keys`. The functions below write
 * one key each, with its value. */
void rows_begin_reply(struct writer *writer, const struct rows_request *request, size_t more_keys);

/* The first `count` elements of a part, if it is present: as a bin, or for plain data a flat list. */
void rows_write_part(struct writer *writer, const struct rows_request *request, enum rows_part part,
                     uint64_t count);

void rows_write_shape(struct writer *writer, const int64_t *shape, uint32_t rank);
void rows_write_name(struct writer *writer, const char *key, enum name_set set, uint32_t value);

/* For a part that is written as lists within a list: its key, and some of its elements as one list. */
const char *rows_part_name(enum rows_part part);
void rows_write_list(struct writer *writer, const struct result_array *array, int64_t first, int64_t count);

#endif
