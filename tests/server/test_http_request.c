#include "server/monitor/http_request.h"

#include <criterion/criterion.h>
#include <string.h>

Test(http_request, is_complete_only_at_the_end_of_its_head)
{
    static const struct {
        const char *text;
        enum http_method method;
        const char *path;
    } cases[] = {
        {"GET /metrics HTTP/1.1\r\nHost: a\r\nAccept: */*\r\n\r\n", HTTP_GET, "/metrics"},
        {"HEAD /readyz?verbose=1 HTTP/1.0\n\n", HTTP_HEAD, "/readyz"},
        {"get / HTTP/1.1\r\n\r\n", HTTP_OTHER, "/"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct http_request request;
        size_t size = strlen(cases[i].text);
        for (size_t part = 0; part < size; part++) {
            cr_assert_eq(http_parse(cases[i].text, part, &request), HTTP_INCOMPLETE);
        }
        cr_assert_eq(http_parse(cases[i].text, size, &request), HTTP_COMPLETE);
        cr_assert_eq(request.method, cases[i].method);
        cr_assert_eq(request.path_size, strlen(cases[i].path));
        cr_assert_arr_eq(request.path, cases[i].path, request.path_size);
    }
}

Test(http_request, a_bad_first_line_is_known_at_its_end)
{
    const char *const lines[] = {"\n",
                                 "GET\n",
                                 "GET /\n",
                                 " / HTTP/1.1\n",
                                 "GET  HTTP/1.1\n",
                                 "GET metrics HTTP/1.1\n",
                                 "GET / HTTP/2\n",
                                 "GET / HTTP/1.1 \n",
                                 "GET /\x1b HTTP/1.1\n",
                                 "GET /\xff HTTP/1.1\n"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct http_request request;
        cr_assert_eq(http_parse(lines[i], strlen(lines[i]), &request), HTTP_MALFORMED, "line %zu", i);
    }
}
