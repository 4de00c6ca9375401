/* The sample is folded into groups, and the bound is one of the groups' maxima. If w maxima reach it then w
 * elements do, so it errs on the safe side; and a short row, which is sampled whole, gets a certain bound. */
#include "kernels/cpu/guess.h"

#include "kernels/cpu/element.h"

#include <math.h>

enum {
    GROUPS_PER_WANTED = 4, /* few of the best then share a group, and the bound lets 15% too many through */
    MIN_STEP = 4,
    RETRY_CAUTION = 8,
};

/* Sampling a line costs about as much as a needless candidate, and a longer step lets more of those through.
 * Their sum is least when the step grows as the root of the row. */
static int64_t choose_step(int64_t lines)
{
    int64_t step = MIN_STEP;
    if (step * step * 4 > lines / 2) {
        return 1;
    }
    while (step * step * 16 <= lines) {
        step *= 2;
    }
    return step;
}

/* How many of the sample must reach the bound: three deviations more than its expected share of winners. */
static int64_t choose_wanted(int64_t k, int64_t step, int attempt)
{
    if (step == 1) {
        return k;
    }
    double expected = (double)k / (double)step;
    int64_t wanted = (int64_t)(expected + 3 * sqrt(expected) + 3) * (attempt ? RETRY_CAUTION : 1);
    return wanted < k ? wanted : k;
}

/* isa.find_maxima() for a window in which a mask or the labels rule elements out. */
SPECIALIZED void find_allowed_maxima(const struct window *window, const struct isa_sample *sample,
                                     int64_t first, void *maxima, size_t size)
{
    const int lanes = (int)(ISA_LINE_BYTES / size);
    const struct order order = window->selection->order;
    for (int64_t group = 0; group < sample->group_lines; group++) {
        uint64_t best[ISA_LINE_BYTES];
        memset(best, 0, (size_t)lanes * sizeof *best);
        for (int64_t i = group; i < sample->lines; i += sample->group_lines) {
            int64_t line = first + isa_sampled_line(sample, i) * lanes;
            uint64_t allowed = window_mask_bits(window, line, lanes) & UINT64_MAX >> (64 - lanes);
            for (; allowed; allowed &= allowed - 1) {
                int lane = __builtin_ctzll(allowed);
                uint64_t rank = order_rank(&order, element_get(window->data, line + lane, size));
                rank = window->ids && window->ids[line + lane] == -1 ? 0 : rank;
                best[lane] = rank > best[lane] ? rank : best[lane];
            }
        }
        for (int lane = 0; lane < lanes; lane++) {
            element_set(maxima, group * lanes + lane, best[lane] ^ element_top_bit(size), size);
        }
    }
}

static int64_t least_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SPECIALIZED uint64_t guess_sized(const struct window *window, int attempt, struct candidates *list,
                                 size_t size)
{
    const struct selection *selection = window->selection;
    const int64_t lanes = (int64_t)(ISA_LINE_BYTES / size);
    int64_t lines = (window->end - window->begin) / lanes;
    int64_t step = choose_step(lines);
    int64_t first = window->begin;
    if (step > 1) {
        first += window_head(window);
        lines = (lines - 1) / step;
    }
    int64_t wanted = choose_wanted(window->k, step, attempt);
    int64_t group_lines = least_of((wanted * GROUPS_PER_WANTED + lanes - 1) / lanes, lines);
    group_lines = least_of(group_lines, list->room * (int64_t)sizeof *list->spare / ISA_LINE_BYTES);
    if (wanted >= group_lines * lanes) {
        return 0;
    }

    struct isa_sample sample = {element_at(window->data, first, size), lines, step, group_lines};
    if (window->mask || window->ids) {
        find_allowed_maxima(window, &sample, first, list->spare, size);
    } else {
        selection->isa->find_maxima(&selection->order, &sample, list->spare, size);
    }
    return order_key(&selection->order, selection->isa->bisect(list->spare, group_lines, wanted, size));
}

uint64_t guess_bound(const struct window *window, int attempt, struct candidates *list)
{
    if (attempt > 1 || !window->k) {
        return 0;
    }
    return CALL_FOR_SIZE(window->selection->size, guess_sized, window, attempt, list);
}
