/* All that the engine knows of the work that it runs. Each folder of server/ops fills in one such table.
 *
 * A job is the operation's own struct, the one that its kernels take. The engine only copies it, and changes
 * the pointers to its operands when it moves those to a GPU. Any thread may call these functions. */
#ifndef SERVER_ENGINE_OPERATION_H
#define SERVER_ENGINE_OPERATION_H

#include "proto/failure.h"
#include "server/device/device.h"

#include <string.h>

enum { OPERATION_MAX_OPERANDS = 16, OPERATION_MAX_JOB_SIZE = 512, COST_KINDS = 6 };

struct cutter;
struct engine_memory;
struct runner;

/* An array that a job reads or writes. */
struct operand {
    size_t pointer_at; /* the offset of its pointer within the job */
    bool is_output;
};

/* The expected time of a job's arithmetic. The engine adds that of reading and moving its bytes. */
struct cost {
    double cpu_ns;    /* on one thread */
    double serial_ns; /* the longest step of that which cannot be cut */
    double gpu_ns;
    unsigned kind; /* under COST_KINDS; jobs of one kind and size are expected to take alike */
};

/* A job, and where its operands lie. It is a whole task, or a part that was cut from one. */
struct piece {
    const struct operation *operation;
    void *job;
    const struct engine_memory *places[OPERATION_MAX_OPERANDS]; /* NULL: in plain memory */
    int64_t first_row;                                          /* its first row's number in the whole task */
    int64_t row_count;
    int64_t bad_row; /* after a run: the first of its own rows that fails the task, or -1 */
    bool is_for_cpu; /* it lies in host memory, and is too large for the GPU that runs the rest of its task */
};

struct operation {
    size_t job_size;
    const struct operand *operands;
    size_t operand_count;

    /* The bytes from the first element of an operand that is present to its last. */
    size_t (*operand_size)(const void *job, size_t operand);
    struct cost (*cost)(const void *job);

    /* Kernels may find a row that the request does not allow. The first function tells a job where to note
     * it, and the second says what is wrong with it. Both are NULL if there is no such row. */
    void (*note_bad_row_at)(void *job, int64_t *row);
    void (*explain_bad_row)(int64_t row, struct failure *failure);

    /* On the CPU. The working size is the memory that a run allocates for itself. */
    size_t (*cpu_working_size)(const void *job, unsigned threads);
    gputopk_status (*run_on_cpu)(const void *job, unsigned threads, struct failure *failure);

    /* On a GPU. `jobs` is an array of `count` jobs, of pieces that suit it. */
    bool (*suits_gpu)(const struct piece *piece);
    enum device_status (*scratch_size)(const void *jobs, size_t count, size_t *size);
    enum device_status (*enqueue)(struct device_stream *stream, const void *jobs, size_t count, void *scratch,
                                  size_t scratch_size);

    /* Cutting and joining; splitter.h says when each is called. The cutter starts zeroed. The last
     * two may be NULL if pieces write their own part of the result. */
    size_t cutter_size; /* of the operation's own struct, which begins with a struct cutter */
    gputopk_status (*peek)(struct cutter *cutter, const struct runner *runner, struct piece **piece,
                           struct failure *failure);
    void (*advance)(struct cutter *cutter, struct piece *piece);
    gputopk_status (*join)(const struct runner *runner, struct piece *piece, bool is_wanted,
                           struct failure *failure);
    void (*close_cutter)(struct cutter *cutter);
};

static inline void *operand_address(const struct operand *operand, const void *job)
{
    void *address = NULL;
    memcpy(&address, (const unsigned char *)job + operand->pointer_at, sizeof address);
    return address;
}

static inline void operand_set_address(const struct operand *operand, void *job, const void *address)
{
    memcpy((unsigned char *)job + operand->pointer_at, &address, sizeof address);
}

static inline void operation_note_bad_row_at(const struct operation *operation, void *job, int64_t *row)
{
    *row = -1;
    if (operation->note_bad_row_at) {
        operation->note_bad_row_at(job, row);
    }
}

static inline size_t piece_operand_size(const struct piece *piece, size_t operand)
{
    const struct operation *operation = piece->operation;
    return operand_address(&operation->operands[operand], piece->job)
               ? operation->operand_size(piece->job, operand)
               : 0;
}

/* The bytes of a piece's operands, by where they lie. */
struct piece_sizes {
    size_t plain;
    size_t pinned;
    size_t on_gpu;
};

struct piece_sizes piece_sizes(const struct piece *piece);
size_t piece_host_size(const struct piece *piece);

/* Runs a piece that lies in host memory, and sets its `bad_row`. */
gputopk_status piece_run_on_cpu(struct piece *piece, unsigned threads, struct failure *failure);

#endif
