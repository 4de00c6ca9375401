#include "kernels/topk/cpu/row.h"

#include "kernels/topk/cpu/element.h"
#include "kernels/topk/cpu/guess.h"
#include "kernels/topk/cpu/result.h"
#include "kernels/topk/cpu/scan.h"
#include "kernels/topk/job.h"

#include <stdlib.h>

struct window row_window(struct cpu_job *cpu_job, int64_t row)
{
    const gputopk_job *job = &cpu_job->job;
    struct job_row at = job_row_at(job, row);
    struct job_out out = job_out_at(job, row);
    int64_t k = at.k < at.length ? at.k : at.length;
    k = k < out.size ? k : out.size;
    return (struct window){
        .cpu_job = cpu_job,
        .row = row,
        .data = job->data ? element_at(job->data, at.first, cpu_job->size) : NULL,
        .mask = job_mask_at(job, row),
        .ids = job->ids ? job->ids + at.first_id : NULL,
        .begin = at.start,
        .end = at.start + at.length,
        .k = cpu_job->order.nothing_wins ? 0 : k,
        .out = out,
    };
}

static void report_nan(const struct window *window)
{
    _Atomic int64_t *first = &window->cpu_job->nan_row;
    int64_t known = atomic_load(first);
    while (window->row < known && !atomic_compare_exchange_weak(first, &known, window->row)) {
    }
}

/* Whether the bound may have kept winners out of the list. */
static bool guessed_too_high(const struct window *window, uint64_t bound, const struct candidates *list)
{
    return list->count < window->k && bound > window->cpu_job->order.floor;
}

static bool select_from_attempt(const struct window *window, int attempt, struct candidates *list)
{
    if (!candidates_reset(list, scan_room(window))) {
        return false;
    }
    uint64_t bound = 0;
    do {
        bound = guess_bound(window, attempt++, list);
        if (!scan_window(window, bound, list)) {
            report_nan(window);
            break;
        }
    } while (guessed_too_high(window, bound, list));
    result_write(window, list);
    return true;
}

bool row_select(const struct window *window, struct candidates *list)
{
    return select_from_attempt(window, 0, list);
}

struct split_row *row_split(const struct window *window, int64_t piece_count, struct candidates *list)
{
    if (!candidates_reset(list, scan_room(window))) {
        return NULL;
    }
    struct split_row *split = calloc(1, sizeof *split + (size_t)piece_count * sizeof split->pieces[0]);
    if (!split) {
        return NULL;
    }
    split->window = *window;
    split->bound = guess_bound(window, 0, list);
    split->piece_count = piece_count;
    atomic_init(&split->unfinished, piece_count);
    return split;
}

static struct window piece_window(const struct split_row *split, int64_t piece)
{
    struct window window = split->window;
    int64_t place = window.cpu_job->backwards ? split->piece_count - 1 - piece : piece;
    int64_t length = (window.end - window.begin) / split->piece_count;
    window.begin += place * length;
    window.end = place == split->piece_count - 1 ? window.end : window.begin + length;
    return window;
}

static void append(struct candidates *list, const struct candidates *more)
{
    if (more->count) {
        memcpy(list->items + list->count, more->items, (size_t)more->count * sizeof *more->items);
        list->count += more->count;
    }
}

static bool merge_pieces(struct split_row *split, struct candidates *list)
{
    int64_t count = 0;
    for (int64_t i = 0; i < split->piece_count; i++) {
        count += split->pieces[i].count;
    }
    if (!candidates_reset(list, count)) {
        return false;
    }
    for (int64_t i = 0; i < split->piece_count; i++) {
        append(list, &split->pieces[i]);
        candidates_free(&split->pieces[i]);
    }
    if (guessed_too_high(&split->window, split->bound, list)) {
        return select_from_attempt(&split->window, 1, list);
    }
    result_write(&split->window, list);
    return true;
}

bool row_select_piece(struct split_row *split, int64_t piece, struct candidates *list)
{
    struct window window = piece_window(split, piece);
    if (!candidates_reset(list, scan_room(&window))) {
        return false;
    }
    if (!scan_window(&window, split->bound, list)) {
        report_nan(&window);
    }
    if (list->count > window.k) {
        candidates_keep(list, window.k);
    }
    if (!candidates_reset(&split->pieces[piece], list->count)) {
        return false;
    }
    append(&split->pieces[piece], list);
    return atomic_fetch_sub(&split->unfinished, 1) > 1 || merge_pieces(split, list);
}

void row_free_split(struct split_row *split)
{
    for (int64_t i = 0; i < split->piece_count; i++) {
        candidates_free(&split->pieces[i]);
    }
    free(split);
}
