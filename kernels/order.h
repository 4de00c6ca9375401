/* One unsigned order for every dtype, direction and option, shared by host and device.
 *
 * An element's bits become a *rank*, of the same width, in which greater is better:
 *
 *     folded = sign bit set ? (bits ^ flip) + carry : bits
 *     rank   = (descending ? ~folded : folded) + bias          (wrapping)
 *
 * The bias turns the circle of ranks until the NaNs of both signs lie together, above all numbers or below
 * them. Ranks still tell the two zeros apart, and one NaN from another. A *key* does not: it is the lowest
 * rank among elements that tie. So `key >= bound` is exactly `rank >= order_least_rank(bound)`, and a filter
 * needs only ranks. The threshold and `nan: omit` both come down to a floor on the rank. */
#ifndef KERNELS_ORDER_H
#define KERNELS_ORDER_H

#include "kernels/portable.h"

#include <gputopk/kernels.h>

#include <stdbool.h>

struct order {
    uint64_t ones; /* every bit of an element */
    uint64_t flip;
    uint64_t bias;
    uint64_t first_number; /* numbers have the ranks first_number .. first_number + number_span */
    uint64_t number_span;
    uint64_t nan_key;
    uint64_t upper_zero; /* the greater of the zeros' two ranks; 0 if there is only one */
    uint64_t floor;      /* a lower rank cannot win */
    bool carry;          /* only for the magnitude of a signed integer */
    bool descending;
    bool nothing_wins; /* the floor is above every rank */
};

/* The order of a job that job_read() has checked. Under `nan: raise` NaNs rank best in either direction, so
 * that a row holds one exactly if its best element is one. */
C_LINKAGE struct order order_of(const gputopk_job *job);

HOST_DEVICE uint64_t order_rank(const struct order *order, uint64_t bits)
{
    uint64_t folded = bits > order->ones >> 1 ? (bits ^ order->flip) + order->carry : bits;
    return ((order->descending ? ~folded : folded) + order->bias) & order->ones;
}

/* Whether a rank or a key is that of a NaN. */
HOST_DEVICE bool order_is_nan(const struct order *order, uint64_t rank)
{
    return rank - order->first_number > order->number_span;
}

HOST_DEVICE uint64_t order_key(const struct order *order, uint64_t rank)
{
    if (order_is_nan(order, rank)) {
        return order->nan_key;
    }
    return rank == order->upper_zero && rank ? rank - 1 : rank;
}

/* Finds the least rank whose key is `bound` or more. Returns false if there is none. */
HOST_DEVICE bool order_least_rank(const struct order *order, uint64_t bound, uint64_t *rank)
{
    *rank = bound;
    if (bound == 0 || (bound == order->nan_key && bound <= order->ones)) {
        return true;
    }
    if (bound < order->first_number) {
        *rank = order->first_number;
    } else if (bound == order->upper_zero) {
        *rank = bound + 1;
    }
    return !order_is_nan(order, *rank);
}

#endif
