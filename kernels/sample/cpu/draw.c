/* The row is cut down to a list, by rising index, of its best k or of what may be kept. Nothing is sorted:
 * the nucleus ends at an *edge*, which is found by narrowing a histogram of weight. */
#include "kernels/sample/cpu/draw.h"

#include "kernels/topk/cpu/logits.h"
#include "kernels/topk/cpu/select.h"

#include <stdlib.h>

enum {
    BIN_BITS = 8,
    BINS = 1 << BIN_BITS,
    LEAST_TO_CUT = 512, /* logits in a row, for a floor to pay */
    MOST_DEPTH = 24,    /* of a floor below the greatest logit, at temperature 1 */
    DEPTH_STEPS = 5,    /* in the bisection for it */
};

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

/* Cuts the whole row down to the best k of the logits that are `least` or more. */
static bool keep_best(const struct cpu_job *cpu_job, struct list *list, int64_t k, float least,
                      struct draw_room *room)
{
    int32_t count = 0;
    const gputopk_job selection = {
        .data = list->logits,
        .dtype = GPUTOPK_FLOAT32,
        .rows = 1,
        .n = list->count,
        .k = k,
        .threshold = {GPUTOPK_FLOAT64, {.f64 = least}},
        .tie_break = cpu_job->job.tie_break,
        .ordering = GPUTOPK_BY_INDEX,
        .index_dtype = GPUTOPK_INT32,
        .indices = room->best_indices,
        .values = room->best_logits,
        .counts = &count,
    };
    const struct select_settings alone = {cpu_job->isa, 1, CREW_THREAD_COST};
    gputopk_status status = select_on_cpu(&selection, 1, sizeof selection, &alone);
    for (int64_t i = count; i % ISA_BLOCK; i++) {
        room->best_logits[i] = -INFINITY;
    }
    *list = (struct list){room->best_logits, room->best_indices, count, list->tie_flip};
    return status == GPUTOPK_OK;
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

/* A logit that all that is kept of a whole row reaches, and not much else. `nucleus` is the weight at which
 * the nucleus ends, or 0 for none; with one, `weights` are the row's. */
static float find_floor(const struct list *list, const struct isa *isa, float top,
                        const struct sample_rules *rules, uint64_t nucleus, const uint64_t *weights)
{
    float floor = sample_least_logit(top);
    if (rules->least_weight) { /* with room for the error of a weight */
        double share = 0.99 * ((double)rules->least_weight - 0.5) / WEIGHT_ONE;
        floor = fmaxf(floor, (float)(top + rules->temperature * log(share)));
    }
    float too_shallow = 0;
    for (int step = 1; nucleus && step <= DEPTH_STEPS; step++) {
        float depth = too_shallow + ldexpf(MOST_DEPTH, -step);
        float logit = top - depth * rules->temperature;
        if (logit > floor &&
            isa->tally(list->logits, weights, blocks_of(list->count), logit).weight < nucleus) {
            too_shallow = depth;
        } else {
            floor = fmaxf(floor, logit);
        }
    }
    return floor;
}

/* Sets the weights of what is not kept to 0, and sums up the rest. */
static struct isa_tally keep(const struct list *list, uint64_t *weights, uint64_t edge, uint64_t least_weight)
{
    struct isa_tally kept = {0};
    for (int64_t i = 0; i < list->count; i++) {
        bool is_kept = (pair_at(list, i) >= edge) & (weights[i] >= least_weight);
        weights[i] &= -(uint64_t)is_kept;
        kept.weight += weights[i];
        kept.count += is_kept;
    }
    return kept;
}

static struct sample_draw draw_from(const struct list *list, const uint64_t *weights, struct isa_tally kept,
                                    uint64_t uniform)
{
    int64_t place = 0;
    for (uint64_t wanted = sample_drawn_weight(uniform, kept.weight); weights[place] < wanted; place++) {
        wanted -= weights[place];
    }
    uint32_t index = (uint32_t)(list->indices ? list->indices[place] : place);
    return (struct sample_draw){index, list->logits[place], weights[place], kept.weight, kept.count};
}

/* Cuts down a row whose greatest logit is `top`, and leaves the weights of what is kept in the room. Returns
 * a count of 0 if memory runs out. */
static struct isa_tally filter(const struct cpu_job *cpu_job, struct list *list, float top,
                               const struct sample_rules *rules, struct draw_room *room)
{
    const struct isa *isa = cpu_job->isa;
    const struct weigher weigher = weigher_of(top, rules->temperature);
    const float least = sample_least_logit(top);
    if (rules->k && !keep_best(cpu_job, list, rules->k, least, room)) {
        return (struct isa_tally){0};
    }
    uint64_t total = 0;
    uint64_t nucleus = 0;
    if (rules->top_p < 1) {
        total = isa->weigh(weigher, list->logits, blocks_of(list->count), room->weights);
        nucleus = sample_nucleus_weight(rules->top_p, total);
    }
    const bool keeps_all = !nucleus && !rules->least_weight;
    if (!keeps_all && !rules->k && list->count >= LEAST_TO_CUT) {
        float floor = find_floor(list, isa, top, rules, nucleus, room->weights);
        uint32_t count = isa->tally(list->logits, NULL, blocks_of(list->count), floor).count;
        if (count < list->count / 2) {
            if (!keep_best(cpu_job, list, count, floor, room)) {
                return (struct isa_tally){0};
            }
            total = 0;
        }
    }
    total = total ? total : isa->weigh(weigher, list->logits, blocks_of(list->count), room->weights);
    if (keeps_all) {
        return (struct isa_tally){total, isa->tally(list->logits, NULL, blocks_of(list->count), least).count};
    }
    bool has_edge = nucleus && nucleus <= total; /* or else min_p has cut the list within the nucleus */
    uint64_t edge =
        has_edge ? find_edge(list, room->weights, nucleus, room->pairs) : (uint64_t)logit_key(least) << 32;
    return keep(list, room->weights, edge, rules->least_weight);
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
        const struct isa_tally kept = filter(cpu_job, &list, top, &rules, room);
        if (!kept.count) {
            return false;
        }
        draw = draw_from(&list, room->weights, kept, sample_uniform_at(job, row));
    }
    sample_write(job, row, draw);
    return true;
}
