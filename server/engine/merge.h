/* Selecting from one long row in segments, exactly.
 *
 * Each segment's winners are set down as candidates, in the order of the segments and with equal values by
 * rising index. So among equal candidates, position orders them as their indices do, and one more selection
 * over the candidates, under the same tie-break, picks and orders the same winners as one over the whole row.
 *
 * To bound the memory, candidates are gathered in rounds. Each round ends by folding them to the best k,
 * which stay in front for the next one.
 *
 * One thread at a time hands out segments. Any number run and return them, and whoever returns the last of a
 * round folds it. The next round is handed out only after that. */
#ifndef SERVER_ENGINE_MERGE_H
#define SERVER_ENGINE_MERGE_H

#include "server/engine/hub.h"
#include "server/engine/slice.h"

struct merge;

struct merge_segment {
    struct slice slice;
    int64_t begin; /* its first element, within the row */
    int64_t start; /* the slice's `starts` points here, so a segment must not move */
};

/* `whole` must outlive it. `segment_length` is a multiple of SLICE_ALIGNMENT. A merge is charged however
 * small it is, since every queued task may have one open; `held` is as for hub_charge(). */
gputopk_status merge_open(struct hub *hub, const struct slice *whole, int64_t row, int64_t segment_length,
                          size_t held, struct merge **merge, char *message);
void merge_close(struct merge *merge);

/* Whether all the segments of such a merge would pass a test, which may measure them but not run them. */
bool merge_would_fit(const struct slice *whole, int64_t row, int64_t segment_length,
                     bool (*fits)(void *context, const struct slice *slice), void *context);

enum merge_next { MERGE_MORE, MERGE_ROUND_IS_OUT, MERGE_ALL_IS_OUT };

/* Shows the next segment, and then hands it out and says what follows it. */
void merge_peek(const struct merge *merge, struct merge_segment *segment);
enum merge_next merge_hand_out(struct merge *merge, const struct merge_segment *segment);

/* Takes back a segment, whose run has succeeded or not. Returns true if it was the last of its round. */
bool merge_take_back(struct merge *merge, const struct merge_segment *segment, bool succeeded);

bool merge_is_in_last_round(const struct merge *merge);

/* Ends a round. After the last, the row's result is ready. */
gputopk_status merge_fold(struct merge *merge, char *message);

/* The row's entries for one of the job's outputs, in that output's dtype and padded. */
const void *merge_result(const struct merge *merge, int array);

#endif
