/* Borrowed text. It may hold zero bytes, and need not end with one. */
#ifndef CLI_INPUT_SPAN_H
#define CLI_INPUT_SPAN_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct span {
    const char *text;
    size_t size;
};

struct quotation {
    char text[100];
};

/* The span in quotes, cut short if it is long. It keeps other scripts readable, and control characters as
 * they are, so a message that holds one goes through print_text(). */
struct quotation span_quote(struct span span);

/* The same, as an argument of printf(). */
#define QUOTED(span) span_quote(span).text

static inline struct span span_of(const char *string)
{
    return (struct span){string, strlen(string)};
}

static inline bool span_is(struct span span, const char *string)
{
    return span.size == strlen(string) && memcmp(span.text, string, span.size) == 0;
}

/* Whether the span is one of `words`, which end with NULL, in any letter case. */
static inline bool span_is_among(struct span span, const char *const *words)
{
    for (; *words; words++) {
        if (span.size == strlen(*words) && strncasecmp(span.text, *words, span.size) == 0) {
            return true;
        }
    }
    return false;
}

/* The rest of the span after its first `count` bytes. */
static inline struct span span_after(struct span span, size_t count)
{
    return (struct span){span.text + count, span.size - count};
}

/* Removes `prefix` if the span starts with it. */
static inline bool span_take(struct span *span, const char *prefix)
{
    size_t size = strlen(prefix);
    if (span->size < size || memcmp(span->text, prefix, size) != 0) {
        return false;
    }
    *span = span_after(*span, size);
    return true;
}

/* Removes LF, CRLF or CR if the span starts with one. */
static inline bool span_take_line_end(struct span *span)
{
    return span_take(span, "\r\n") || span_take(span, "\n") || span_take(span, "\r");
}

/* Removes the first line, and returns it without its line end. */
static inline struct span span_take_line(struct span *span)
{
    struct span line = {span->text, 0};
    while (line.size < span->size && line.text[line.size] != '\n' && line.text[line.size] != '\r') {
        line.size++;
    }
    *span = span_after(*span, line.size);
    span_take_line_end(span);
    return line;
}

#endif
