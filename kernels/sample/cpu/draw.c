/* The row, or its best k, is listed by rising index and weighed. Nothing is sorted: the nucleus ends at an
 * *edge*, which is found by narrowing a histogram of weight. */
#include "kernels/sample/cpu/draw.h"

#include "kernels/topk/cpu/logits.h"
#include "kernels/topk/cpu/select.h"

#include <stdlib.h>

enum { BIN_BITS = 8, BINS = 1 << BIN_BITS };

/* Elements by rising index. The last block of their logits is filled with -inf. */
struct list {
    const float *logits;
    const int32_t *indices; /* NULL for the whole row */
    int64_t count;
    uint32_t tie_flip; /* all ones where the smaller index is preferred */
};

static int64_t blocks_of(int64_t count)
{
    return (count + ISA_BLOCK - 1) / ISA_BLOCK;
}

void draw_room_free(struct draw_room *room)
{
    free(room->weights);
    *room = (struct draw_room){0};
}

static bool reserve(struct draw_room *room, int64_t count)
{
    if (count <= room->size) {
        return true;
    }
    draw_room_free(room);
    int64_t size = blocks_of(count) * ISA_BLOCK;
    room->weights = malloc((size_t)size * (2 * sizeof(uint64_t) + 2 * sizeof(float) + sizeof(int32_t)));
    if (!room->weights) {
        return false;
    }
    room->size = size;
    room->pairs = room->weights + size;
    room->logits = (float *)(room->pairs + size);
    room->best_logits = room->logits + size;
    room->best_indices = (int32_t *)(room->best_logits + size);
    return true;
}

static bool keep_best(const struct cpu_job *cpu_job, struct list *list, int64_t k, struct draw_room *room)
{
    const gputopk_job selection = {
        .data = list->logits,
        .dtype = GPUTOPK_FLOAT32,
        .rows = 1,
        .n = list->count,
        .k = k,
        .tie_break = cpu_job->job.tie_break,
        .ordering = GPUTOPK_BY_INDEX,
        .index_dtype = GPUTOPK_INT32,
        .indices = room->best_indices,
        .values = room->best_logits,
    };
    for (int64_t i = k; i % ISA_BLOCK; i++) {
        room->best_logits[i] = -INFINITY;
    }
    *list = (struct list){room->best_logits, room->best_indices, k, list->tie_flip};
    const struct select_settings alone = {cpu_job->isa, 1, CREW_THREAD_COST};
    return select_on_cpu(&selection, 1, sizeof selection, &alone) == GPUTOPK_OK;
}

/* Greater for the element that is kept first. No two have the same. */
static uint64_t pair_at(const struct list *list, int64_t place)
{
    return (uint64_t)logit_key(list->logits[place]) << 32 | ((uint32_t)place ^ list->tie_flip);
}

/* The pair of the element at which the running weight, best first, reaches `wanted`. */
static uint64_t find_edge(const struct list *list, const uint64_t *weights, uint64_t wanted, uint64_t *pairs)
{
    int64_t count = 0;
    for (int64_t i = 0; i < list->count; i++) {
        pairs[count] = pair_at(list, i);
        count += weights[i] != 0;
    }
    while (count > 1) {
        uint64_t low = UINT64_MAX;
        uint64_t high = 0;
        for (int64_t i = 0; i < count; i++) {
            low = pairs[i] < low ? pairs[i] : low;
            high = pairs[i] > high ? pairs[i] : high;
        }
        int shift = 64 - __builtin_clzll((high - low) | (BINS - 1)) - BIN_BITS;
        uint64_t bins[BINS] = {0};
        for (int64_t i = 0; i < count; i++) {
            bins[(high - pairs[i]) >> shift] += weights[(uint32_t)pairs[i] ^ list->tie_flip];
        }
        uint64_t bin = 0;
        while (bins[bin] < wanted) {
            wanted -= bins[bin++];
        }
        int64_t left = 0;
        for (int64_t i = 0; i < count; i++) {
            pairs[left] = pairs[i];
            left += (high - pairs[i]) >> shift == bin;
        }
        count = left;
    }
    return pairs[0];
}

static struct sample_draw draw_from(const struct list *list, const struct isa *isa, float top,
                                    const struct sample_rules *rules, uint64_t uniform,
                                    struct draw_room *room)
{
    uint64_t *weights = room->weights;
    uint64_t total =
        isa->weigh(weigher_of(top, rules->temperature), list->logits, blocks_of(list->count), weights);
    uint64_t edge = (uint64_t)logit_key(sample_least_logit(top)) << 32;
    if (rules->top_p < 1) {
        edge = find_edge(list, weights, sample_nucleus_weight(rules->top_p, total), room->pairs);
    }

    struct sample_draw draw = {0};
    for (int64_t i = 0; i < list->count; i++) {
        bool is_kept = (pair_at(list, i) >= edge) & (weights[i] >= rules->least_weight);
        weights[i] &= -(uint64_t)is_kept;
        draw.total += weights[i];
        draw.count += is_kept;
    }
    int64_t place = 0;
    for (uint64_t wanted = sample_drawn_weight(uniform, draw.total); weights[place] < wanted; place++) {
        wanted -= weights[place];
    }
    draw.index = (uint32_t)(list->indices ? list->indices[place] : place);
    draw.logit = list->logits[place];
    draw.weight = weights[place];
    return draw;
}

bool draw_row(const struct sample_job *job, const struct window *window, struct draw_room *room)
{
    const struct cpu_job *cpu_job = window->cpu_job;
    const int64_t row = window->row;
    if (!reserve(room, window->end)) {
        return false;
    }
    const float top = logits_read(window, room->logits).top;
    struct list list = {room->logits, NULL, window->end, cpu_job->backwards ? 0 : UINT32_MAX};
    if (job->logits.logsumexp) {
        int64_t blocks = isfinite(top) ? blocks_of(list.count) : 0;
        job->logits.logsumexp[row] = weight_logsumexp(
            top, cpu_job->isa->weigh(weigher_of(top, 1), list.logits, blocks, room->weights));
    }

    struct sample_draw draw = {0};
    if (top > -INFINITY) {
        const struct sample_rules rules = sample_rules_at(job, row);
        if (rules.k && rules.k < list.count && !keep_best(cpu_job, &list, rules.k, room)) {
            return false;
        }
        draw = draw_from(&list, cpu_job->isa, top, &rules, sample_uniform_at(job, row), room);
    }
    sample_write(job, row, draw);
    return true;
}
