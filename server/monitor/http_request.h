/* As much of an HTTP/1 request as a health check or a scrape needs: its first line, and where its head ends.
 */
#ifndef SERVER_MONITOR_HTTP_REQUEST_H
#define SERVER_MONITOR_HTTP_REQUEST_H

#include <stddef.h>

enum http_verdict { HTTP_INCOMPLETE, HTTP_MALFORMED, HTTP_COMPLETE };
enum http_method { HTTP_GET, HTTP_HEAD, HTTP_OTHER };

struct http_request {
    enum http_method method;
    const char *path; /* points into the bytes; starts with a slash, and has no query */
    size_t path_size;
};

/* Reads the first `size` bytes that a client sent. It is a pure function, and once the verdict is not
 * HTTP_INCOMPLETE, further bytes do not change it. `request` is meaningful after HTTP_COMPLETE. */
enum http_verdict http_parse(const char *bytes, size_t size, struct http_request *request);

#endif
