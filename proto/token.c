#include "proto/token.h"

#include "kernels/common/cast.h"

#include <endian.h>
#include <string.h>

#define MAX_WHOLE_FLOAT (INT64_C(1) << 53)

/* The host is little-endian, so a float32 is the low half. */
union bits {
    uint64_t all;
    float float32;
    double float64;
};

static uint64_t read_big_endian(const uint8_t *bytes, size_t size)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (size) {
    case 1:
        return bytes[0];
    case sizeof two:
        memcpy(&two, bytes, sizeof two);
        return be16toh(two);
    case sizeof four:
        memcpy(&four, bytes, sizeof four);
        return be32toh(four);
    case sizeof eight:
        memcpy(&eight, bytes, sizeof eight);
        return be64toh(eight);
    default:
        return 0;
    }
}

static struct token of_signed(int64_t value)
{
    if (value < 0) {
        return (struct token){TOKEN_NEGATIVE, .negative = value};
    }
    return (struct token){TOKEN_NATURAL, .natural = (uint64_t)value};
}

struct token token_read_tagged(const uint8_t *head)
{
    uint64_t field = read_big_endian(head + 1, token_head_size(head[0]) - 1);
    switch (head[0]) {
    case 0xc0:
        return (struct token){.kind = TOKEN_NIL};
    case 0xc2:
    case 0xc3:
        return (struct token){TOKEN_BOOL, .flag = head[0] == 0xc3};
    case 0xc4: /* bin */
    case 0xc5:
    case 0xc6:
    case 0xd9: /* str */
    case 0xda:
    case 0xdb:
        return (struct token){TOKEN_BYTES, .size = field};
    case 0xc7:
    case 0xc8:
    case 0xc9:
        return (struct token){TOKEN_EXT, .size = 1 + field};
    case 0xca:
        return (struct token){TOKEN_FLOAT, .real = (union bits){field}.float32};
    case 0xcb:
        return (struct token){TOKEN_FLOAT, .real = (union bits){field}.float64};
    case 0xcc:
    case 0xcd:
    case 0xce:
    case 0xcf:
        return (struct token){TOKEN_NATURAL, .natural = field};
    case 0xd0:
        return of_signed((int8_t)field);
    case 0xd1:
        return of_signed((int16_t)field);
    case 0xd2:
        return of_signed((int32_t)field);
    case 0xd3:
        return of_signed((int64_t)field);
    case 0xd4: /* ext of 1, 2, 4, 8 and 16 bytes */
    case 0xd5:
    case 0xd6:
    case 0xd7:
    case 0xd8:
        return (struct token){TOKEN_EXT, .size = 1 + (1U << (head[0] - 0xd4))};
    case 0xdc:
    case 0xdd:
        return (struct token){TOKEN_LIST, .size = field};
    case 0xde:
    case 0xdf:
        return (struct token){TOKEN_MAP, .size = field};
    default:
        return (struct token){.kind = TOKEN_INVALID};
    }
}

struct token token_as_integer(struct token token)
{
    if (token.kind != TOKEN_FLOAT) {
        return token;
    }
    int64_t whole = (int64_t)cast_from_double(token.real, GPUTOPK_INT64);
    bool is_exact = whole >= -MAX_WHOLE_FLOAT && whole <= MAX_WHOLE_FLOAT && (double)whole == token.real;
    return is_exact ? of_signed(whole) : token;
}

double token_to_double(struct token number)
{
    if (number.kind == TOKEN_FLOAT) {
        return number.real;
    }
    return number.kind == TOKEN_NATURAL ? (double)number.natural : (double)number.negative;
}

float token_to_float(struct token number)
{
    if (number.kind == TOKEN_FLOAT) {
        return (float)number.real;
    }
    return number.kind == TOKEN_NATURAL ? (float)number.natural : (float)number.negative;
}
