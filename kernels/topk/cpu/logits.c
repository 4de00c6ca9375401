#include "kernels/topk/cpu/logits.h"

#include "kernels/topk/cpu/element.h"
#include "kernels/topk/cpu/row.h"

#include <fenv.h>

enum { CHUNK_BLOCKS = 32, CHUNK = CHUNK_BLOCKS * ISA_BLOCK };

/* Reads up to a chunk from element `first`, and returns how many blocks that makes. */
static int64_t read_chunk(const struct window *window, int64_t first, float *logits, struct isa_peak *peak)
{
    const struct cpu_job *cpu_job = window->cpu_job;
    const int64_t count = window->end - first < CHUNK ? window->end - first : CHUNK;
    const int64_t blocks = count / ISA_BLOCK;
    uint64_t allowed[CHUNK_BLOCKS];
    for (int64_t block = 0; block < blocks; block++) {
        allowed[block] = window_mask_bits(window, first + block * ISA_BLOCK, ISA_BLOCK);
    }
    if (blocks) {
        cpu_job->isa->widen(element_at(window->data, first, cpu_job->size), cpu_job->job.dtype, allowed,
                            blocks, logits, peak);
    }

    const int rest = (int)(count % ISA_BLOCK);
    if (rest) { /* through a copy, since no load may leave the window */
        first += count - rest;
        uint64_t block[ISA_BLOCK] = {0};
        memcpy(block, element_at(window->data, first, cpu_job->size), (size_t)rest * cpu_job->size);
        allowed[0] = window_mask_bits(window, first, rest) & ((UINT64_C(1) << rest) - 1);
        cpu_job->isa->widen(block, cpu_job->job.dtype, allowed, 1, logits + count - rest, peak);
    }
    return blocks + (rest > 0);
}

struct isa_peak logits_read(const struct window *window, float *logits)
{
    struct isa_peak peak = {.top = -INFINITY};
    for (int64_t first = window->begin; first < window->end; first += CHUNK) {
        read_chunk(window, first, logits + (first - window->begin), &peak);
    }
    return peak;
}

static float sum_row(const struct window *window)
{
    float logits[CHUNK];
    uint64_t weights[CHUNK];
    struct isa_peak peak = {.top = -INFINITY};
    for (int64_t first = window->begin; first < window->end; first += CHUNK) {
        read_chunk(window, first, logits, &peak);
    }
    if (peak.has_nan && window->cpu_job->job.nan != GPUTOPK_NAN_OMIT) {
        return NAN;
    }
    const float top = peak.top;
    uint64_t total = 0;
    for (int64_t first = window->begin; isfinite(top) && first < window->end; first += CHUNK) {
        int64_t blocks = read_chunk(window, first, logits, &peak);
        total += window->cpu_job->isa->weigh(weigher_of(top, 1), logits, blocks, weights);
    }
    return weight_logsumexp(top, total);
}

void logits_sum_rows(struct cpu_job *cpu_job, int64_t first, int64_t end)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    for (int64_t row = first; row < end; row++) {
        struct window window = row_window(cpu_job, row);
        cpu_job->job.logsumexp[row] = sum_row(&window);
    }
    fesetenv(&callers);
}
