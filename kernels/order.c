#include "kernels/order.h"

struct order order_of(const gputopk_job *job)
{
    uint64_t ones = UINT64_MAX >> (64 - 8 * gputopk_dtype_size(job->dtype));
    uint64_t sign = ones / 2 + 1;
    uint64_t greatest = 0; /* the bits of a float's greatest number; 0 for integers */
    bool is_signed = true;
    switch (job->dtype) {
    case GPUTOPK_FLOAT16:
        greatest = 0x7c00;
        break;
    case GPUTOPK_BFLOAT16:
        greatest = 0x7f80;
        break;
    case GPUTOPK_FLOAT32:
        greatest = 0x7f800000;
        break;
    case GPUTOPK_FLOAT64:
        greatest = 0x7ff0000000000000;
        break;
    case GPUTOPK_FLOAT8_E4M3FN:
        greatest = 0x7e;
        break;
    case GPUTOPK_FLOAT8_E5M2:
        greatest = 0x7c;
        break;
    default:
        is_signed = job->dtype < GPUTOPK_UINT8;
    }

    struct order order = {.ones = ones, .number_span = ones, .descending = job->smallest != 0};
    uint64_t least = 0; /* the least number, folded */
    if (greatest && job->magnitude) {
        order.flip = sign;
        order.number_span = greatest;
    } else if (greatest) {
        order.flip = sign - 1;
        order.number_span = 2 * greatest + 1;
        least = ~greatest;
    } else if (is_signed && job->magnitude) {
        order.flip = ones;
        order.carry = true;
    } else if (is_signed) {
        least = sign;
    }

    bool nan_is_best = job->nan == GPUTOPK_NAN_RAISE || (job->nan == GPUTOPK_NAN_GREATEST && !job->smallest);
    order.first_number = nan_is_best ? 0 : ones - order.number_span;
    order.nan_key = greatest && nan_is_best ? order.number_span + 1 : 0;
    order.bias = (order.first_number - (order.descending ? ~(least + order.number_span) : least)) & ones;
    if (greatest && !job->magnitude) {
        order.upper_zero = order.first_number + greatest + 1;
    }
    if (job->nan == GPUTOPK_NAN_OMIT) {
        order.floor = order.first_number;
    }
    return order;
}
