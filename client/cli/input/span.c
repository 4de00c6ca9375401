#include "client/cli/input/span.h"

#include <stdio.h>

struct quotation span_quote(struct span span)
{
    struct quotation quotation;
    size_t room = sizeof quotation.text - sizeof "\"...\"";
    size_t size = strnlen(span.text, span.size < room ? span.size : room);
    while (size > 0 && size < span.size && (unsigned char)span.text[size] >> 6 == 2) {
        size--; /* to the start of a UTF-8 character */
    }
    snprintf(quotation.text, sizeof quotation.text, "\"%.*s%s\"", (int)size, span.text,
             size < span.size ? "..." : "");
    return quotation;
}
