/* What the requests of topk and sample have in common: rows of elements, and a result made of arrays.
 *
 * Each method takes its request from a message to a job that the kernels accept in the same steps:
 *
 *     decode        checks all that the message alone can show
 *     bind          checks the references against their regions, and points the job at them
 *     place_result  points the job at memory for the result
 *     ... the job runs ...
 *     reply         encodes the result
 *
 * Nothing here allocates: each step states the memory that it needs, and the caller provides it. Nothing
 * reads through a reference, whose bytes may change or lie on a GPU. Any thread may take a step, one at a
 * time, and a request's struct may be moved between steps. */
#ifndef PROTO_ROWS_H
#define PROTO_ROWS_H

#include "proto/reference.h"

#include <gputopk/kernels.h>

/* The most that a reply takes besides the contents of its arrays. */
#define ROWS_MAX_REPLY_TEXT 192

/* The arrays that may lie in a region. */
enum rows_slot { SLOT_DATA, SLOT_MASK, SLOT_IDS, SLOT_OUT_INDICES, SLOT_OUT_VALUES, ROWS_SLOTS };

/* The arrays that a reply may hold, in its order. */
enum rows_part {
    PART_INDICES,
    PART_VALUES,
    PART_IDS,
    PART_LOGPROBS,
    PART_COUNTS,
    PART_LOGSUMEXP,
    ROWS_PARTS
};

struct result_array {
    uint32_t dtype; /* GPUTOPK_DTYPE_NONE if the reply has no such array */
    uint64_t count;
    void *elements;
};

struct rows_request {
    uint32_t id;
    gputopk_backend backend;
    uint64_t timeout_ms; /* as it was given; the daemon goes by the frame's summary */
    uint64_t data_bytes; /* all of `data`, wherever it lies */

    bool has_references; /* without any, binding is not needed */
    struct reference references[ROWS_SLOTS];

    size_t workspace_used;    /* 0 if the workspace can be freed at once */
    size_t result_size;       /* never 0, and at most a few times a reply's limit */
    uint64_t placed_numbers;  /* so many are written one by one when the result is placed */
    uint64_t encoded_numbers; /* and at most so many, or as much work, for the reply */

    /* Private. */
    uint64_t row_stride; /* these two as they were given */
    uint32_t logsumexp;
    enum { FORM_BYTES, FORM_PLAIN_ROW, FORM_PLAIN_ROWS } form;
    uint32_t rank;
    int64_t shape[PROTO_MAX_RANK]; /* the result's, once decoded */
    struct result_array parts[ROWS_PARTS];
    size_t reply_text_size; /* the reply, but for the arrays that it borrows */
    void *reply_room;
};

#endif
