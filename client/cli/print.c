#include "client/cli/print.h"

#include "client/cli/input/element.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The size of the UTF-8 character that starts `text`, or 0 if that is not well formed. */
static size_t decode(struct span text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.text;
    *code = bytes[0];
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > text.size) {
        return 0;
    }
    *code &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if (bytes[i] >> 6 != 2) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least[size] && *code <= 0x10ffff && !surrogate ? size : 0;
}

/* Control characters, line separators, and the overrides of the writing direction. */
static bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void print_escaped(FILE *out, struct span text, bool json)
{
    while (text.size) {
        uint32_t code = 0;
        size_t size = decode(text, &code);
        if (size == 0) {
            fputs(REPLACEMENT, out);
        } else if (code == '\n') {
            fputs("\\n", out);
        } else if (json && (code == '"' || code == '\\')) {
            fprintf(out, "\\%c", (char)code);
        } else if (is_unsafe(code) && (json || code != '\t')) {
            fprintf(out, "\\u%04x", code);
        } else {
            fwrite(text.text, 1, size, out);
        }
        text = span_after(text, size ? size : 1);
    }
}

void print_text(FILE *out, struct span text)
{
    print_escaped(out, text, false);
}

void print_json_text(struct span text)
{
    putchar('"');
    print_escaped(stdout, text, true);
    putchar('"');
}

void print_json_number(gputopk_number number, uint32_t dtype)
{
    const char *quote = isfinite(number_as_double(number)) ? "" : "\"";
    printf("%s%s%s", quote, element_format(number, dtype).text, quote);
}

void print_message(const char *subject, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    fputs("gpu-topk: ", stderr);
    if (subject) {
        print_text(stderr, span_of(subject));
        fputs(": ", stderr);
    }
    print_text(stderr, span_of(message));
    fputc('\n', stderr);
}

bool print_flush(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return true;
    }
    print_message("standard output", "%s", strerror(errno));
    return false;
}
