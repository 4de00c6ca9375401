/* Amounts of memory as people write them. */
#ifndef PROTO_SIZE_H
#define PROTO_SIZE_H

#include "proto/failure.h"

struct size_text {
    char text[32];
};

/* Reads a whole number of bytes, or of KiB, MiB, GiB or TiB, up to 2^63 - 1 bytes in all. */
gputopk_status size_parse(const char *text, uint64_t *bytes, struct failure *failure);

/* The shortest exact text that size_parse() would read, such as "64MiB" or "1000". */
struct size_text size_format(uint64_t bytes);

#endif
