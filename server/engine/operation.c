#include "server/engine/operation.h"

#include "server/engine/memory.h"

struct piece_sizes piece_sizes(const struct piece *piece)
{
    struct piece_sizes sizes = {0};
    for (size_t i = 0; i < piece->operation->operand_count; i++) {
        size_t size = piece_operand_size(piece, i);
        if (!piece->places[i]) {
            sizes.plain += size;
        } else if (piece->places[i]->on_gpu) {
            sizes.on_gpu += size;
        } else {
            sizes.pinned += size;
        }
    }
    return sizes;
}

size_t piece_host_size(const struct piece *piece)
{
    struct piece_sizes sizes = piece_sizes(piece);
    return sizes.plain + sizes.pinned;
}

gputopk_status piece_run_on_cpu(struct piece *piece, unsigned threads, struct failure *failure)
{
    operation_note_bad_row_at(piece->operation, piece->job, &piece->bad_row);
    return piece->operation->run_on_cpu(piece->job, threads, failure);
}
