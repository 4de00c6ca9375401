/* Drawing from one row on the CPU. */
#ifndef KERNELS_SAMPLE_CPU_DRAW_H
#define KERNELS_SAMPLE_CPU_DRAW_H

#include "kernels/sample/job.h"
#include "kernels/topk/cpu/window.h"

/* A thread's working memory. Zero it to begin. */
struct draw_room {
    int64_t size;      /* elements in each array: whole blocks */
    uint64_t *weights; /* the start of the one allocation */
    uint64_t *pairs;
    float *logits;
    float *best_logits;
    int32_t *best_indices;
};

/* Writes the result of the row that `window` spans. Returns false if memory runs out. */
bool draw_row(const struct sample_job *job, const struct window *window, struct draw_room *room);

void draw_room_free(struct draw_room *room);

#endif
