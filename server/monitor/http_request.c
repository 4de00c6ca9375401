#include "server/monitor/http_request.h"

#include <stdbool.h>
#include <string.h>

struct slice {
    const char *bytes;
    size_t size;
};

static bool slice_is(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.bytes, text, slice.size) == 0;
}

/* Moves what comes before the first `mark` to `before`, and drops the mark. False if there is none. */
static bool slice_cut(struct slice *rest, char mark, struct slice *before)
{
    const char *found = rest->size > 0 ? memchr(rest->bytes, mark, rest->size) : NULL;
    if (!found) {
        return false;
    }
    *before = (struct slice){rest->bytes, (size_t)(found - rest->bytes)};
    *rest = (struct slice){found + 1, rest->size - before->size - 1};
    return true;
}

static bool cut_line(struct slice *rest, struct slice *line)
{
    if (!slice_cut(rest, '\n', line)) {
        return false;
    }
    line->size -= line->size > 0 && line->bytes[line->size - 1] == '\r';
    return true;
}

static bool is_printable(struct slice slice)
{
    for (size_t i = 0; i < slice.size; i++) {
        if (slice.bytes[i] < ' ' || slice.bytes[i] > '~') {
            return false;
        }
    }
    return true;
}

static bool parse_line(struct slice line, struct http_request *request)
{
    struct slice method;
    struct slice target;
    if (!is_printable(line) || !slice_cut(&line, ' ', &method) || !slice_cut(&line, ' ', &target)) {
        return false;
    }
    if (method.size == 0 || target.size == 0 || target.bytes[0] != '/' ||
        !(slice_is(line, "HTTP/1.1") || slice_is(line, "HTTP/1.0"))) {
        return false;
    }
    struct slice path = target;
    slice_cut(&target, '?', &path);
    *request = (struct http_request){.method = HTTP_OTHER, .path = path.bytes, .path_size = path.size};
    if (slice_is(method, "GET")) {
        request->method = HTTP_GET;
    } else if (slice_is(method, "HEAD")) {
        request->method = HTTP_HEAD;
    }
    return true;
}

enum http_verdict http_parse(const char *bytes, size_t size, struct http_request *request)
{
    struct slice rest = {bytes, size};
    struct slice line;
    if (!cut_line(&rest, &line)) {
        return HTTP_INCOMPLETE;
    }
    if (!parse_line(line, request)) {
        return HTTP_MALFORMED;
    }
    while (cut_line(&rest, &line)) {
        if (line.size == 0) {
            return HTTP_COMPLETE;
        }
    }
    return HTTP_INCOMPLETE;
}
