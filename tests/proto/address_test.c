#include "proto/address.h"
#include "proto/size.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static struct address address;
static struct failure failure;

Test(address, survives_a_round_trip)
{
    static const char *const texts[] = {"unix:/run/a.sock", "unix:a:b c",  "tcp:localhost:0",
                                        "tcp:127.0.0.1:80", "tcp:[::1]:1", "tcp:[fe80::1%eth0]:65535"};
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        cr_assert_eq(address_parse(texts[i], &address, &failure), GPUTOPK_OK, "%s", failure.text);
        struct address_text formatted = address_format(&address);
        cr_assert_str_eq(formatted.text, texts[i]);
    }
    cr_assert_eq(address.kind, ADDRESS_TCP);
    cr_assert_str_eq(address.host, "fe80::1%eth0");
    cr_assert_eq(address.port, 65535);
}

Test(address, mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"", "unix:PATH"},          {"/run/a.sock", "unix:PATH"},
        {"unix:", "unix:PATH"},     {"tcp:host", "port"},
        {"tcp:host:", "port"},      {"tcp:host:65536", "port"},
        {"tcp:host:-1", "port"},    {"tcp:host:18446744073709551617", "port"},
        {"tcp:host:80x", "port"},   {"tcp:[::1]", "port"},
        {"tcp::80", "host"},        {"tcp:[]:80", "host"},
        {"tcp://a:80", "host"},     {"tcp:a\nb:80", "\\x0a"},
        {"tcp:::1:80", "brackets"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        cr_assert_eq(address_parse(cases[i][0], &address, &failure), GPUTOPK_INVALID_ARGUMENT, "%s",
                     cases[i][0]);
        cr_assert_not_null(strstr(failure.text, cases[i][1]), "%s", failure.text);
    }
}

Test(address, is_never_cut_short)
{
    char text[400];
    snprintf(text, sizeof text, "unix:%0107d", 0);
    cr_assert_eq(address_parse(text, &address, &failure), GPUTOPK_OK);
    cr_assert_eq(strlen(address.path), 107);

    snprintf(text, sizeof text, "unix:%0108d", 0);
    cr_assert_eq(address_parse(text, &address, &failure), GPUTOPK_INVALID_ARGUMENT);
    cr_assert_not_null(strstr(failure.text, "too long: it has 108 bytes"));

    snprintf(text, sizeof text, "/%099d", 0);
    cr_assert_eq(address_default(text, &address, &failure), GPUTOPK_INVALID_ARGUMENT);

    snprintf(text, sizeof text, "tcp:%0256d:1", 0);
    cr_assert_eq(address_parse(text, &address, &failure), GPUTOPK_INVALID_ARGUMENT);
}

Test(address, has_a_default)
{
    static const char *const cases[][2] = {{"/run/user/1", "/run/user/1/gpu-topkd.sock"},
                                           {"", "/run/gpu-topkd/gpu-topkd.sock"},
                                           {NULL, "/run/gpu-topkd/gpu-topkd.sock"}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        cr_assert_eq(address_default(cases[i][0], &address, &failure), GPUTOPK_OK);
        cr_assert_eq(address.kind, ADDRESS_UNIX);
        cr_assert_str_eq(address.path, cases[i][1]);
    }
}

Test(size, survives_a_round_trip)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},
                 {"1025", 1025},
                 {"4KiB", 4096},
                 {"64MiB", 64 << 20},
                 {"2GiB", UINT64_C(2) << 30},
                 {"1024TiB", UINT64_C(1) << 50},
                 {"9223372036854775807", INT64_MAX}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        uint64_t bytes;
        cr_assert_eq(size_parse(cases[i].text, &bytes, &failure), GPUTOPK_OK);
        cr_assert_eq(bytes, cases[i].bytes);
        struct size_text formatted = size_format(bytes);
        cr_assert_str_eq(formatted.text, cases[i].text);
    }
}

Test(size, refuses_what_could_be_misread)
{
    static const char *const texts[] = {"",     "MiB",  "-1",         "1.5GiB",
                                        "64MB", "0x10", "8388608TiB", "99999999999999999999"};
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        cr_assert_eq(size_parse(texts[i], &(uint64_t){0}, &failure), GPUTOPK_INVALID_ARGUMENT, "%s",
                     texts[i]);
    }
}
