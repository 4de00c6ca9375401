#include "proto/size.h"

#include "proto/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNIT_COUNT 5
#define UNIT_BITS 10

static const char *const units[UNIT_COUNT] = {"", "KiB", "MiB", "GiB", "TiB"};

gputopk_status size_parse(const char *text, uint64_t *bytes, struct failure *failure)
{
    size_t digits = strspn(text, "0123456789");
    uint64_t number = strtoull(text, NULL, 10); /* saturates, which the bound below catches */
    for (unsigned unit = 0; digits && unit < UNIT_COUNT; unit++) {
        if (strcmp(text + digits, units[unit]) != 0) {
            continue;
        }
        if (number > (uint64_t)INT64_MAX >> (UNIT_BITS * unit)) {
            return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "must be less than 2^63 bytes, got %s",
                               text_quote(text, strlen(text)).text);
        }
        *bytes = number << (UNIT_BITS * unit);
        return GPUTOPK_OK;
    }
    return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                       "must be a whole number of bytes, KiB, MiB, GiB or TiB, such as 64MiB, got %s",
                       text_quote(text, strlen(text)).text);
}

struct size_text size_format(uint64_t bytes)
{
    unsigned unit = 0;
    while (bytes && bytes % (1U << UNIT_BITS) == 0 && unit + 1 < UNIT_COUNT) {
        bytes >>= UNIT_BITS;
        unit++;
    }
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", bytes, units[unit]);
    return out;
}
