#include "proto/failure.h"
#include "proto/text.h"

#include <criterion/criterion.h>
#include <string.h>

Test(text, escapes_all_but_printable_ascii)
{
    static const char bytes[] = "a \"b\"\\\n\x1b[0m\0\xff";
    struct quoted quoted = text_quote(bytes, sizeof bytes - 1);
    cr_assert_str_eq(quoted.text, "\"a \\\"b\\\"\\\\\\x0a\\x1b[0m\\x00\\xff\"");
    quoted = text_quote("", 0);
    cr_assert_str_eq(quoted.text, "\"\"");
}

Test(text, is_cut_between_escapes)
{
    static const char *const expected[] = {"...", "a...", "ab...", "ab...", "ab...", "ab...", "ab\\x0acde"};
    for (size_t i = 0; i < sizeof expected / sizeof expected[0]; i++) {
        char out[16];
        cr_assert_eq(text_escape(out, 4 + i, "ab\ncde", 6), strlen(expected[i]));
        cr_assert_str_eq(out, expected[i]);
    }
}

Test(text, long_quotes_stay_closed)
{
    char bytes[1000];
    memset(bytes, 'x', sizeof bytes);
    struct quoted quoted = text_quote(bytes, sizeof bytes);
    cr_assert_eq(strlen(quoted.text), TEXT_QUOTED_SIZE - 1);
    cr_assert_str_eq(quoted.text + TEXT_QUOTED_SIZE - 6, "x...\"");
}

Test(text, a_long_failure_is_cut)
{
    struct failure failure;
    cr_assert_eq(failure_set(&failure, GPUTOPK_TOO_LARGE, "%1000d", 1), GPUTOPK_TOO_LARGE);
    cr_assert_eq(failure.status, GPUTOPK_TOO_LARGE);
    cr_assert_eq(strlen(failure.text), FAILURE_TEXT_SIZE - 1);
}
