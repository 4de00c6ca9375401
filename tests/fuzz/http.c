/* The HTTP request parser. A verdict on the first bytes must stand when the rest arrive.
 * Input: how many bytes arrive first, and the request. */
#include "server/monitor/http_request.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t early_size = fuzz_take(&bytes, &size);
    early_size = early_size < size ? early_size : size;

    const char *text = (const char *)bytes;
    struct http_request request;
    enum http_verdict verdict = http_parse(text, size, &request);
    if (verdict == HTTP_COMPLETE) {
        REQUIRE(request.path >= text && request.path_size <= size - (size_t)(request.path - text));
        REQUIRE(request.path_size > 0 && request.path[0] == '/' &&
                !memchr(request.path, '?', request.path_size));
    }

    char *early_text = fuzz_copy(text, early_size);
    struct http_request early;
    enum http_verdict early_verdict = http_parse(early_text, early_size, &early);
    REQUIRE(early_verdict == HTTP_INCOMPLETE || early_verdict == verdict);
    if (early_verdict == HTTP_COMPLETE) {
        REQUIRE(early.method == request.method && early.path_size == request.path_size);
    }
    free(early_text);
    return 0;
}
