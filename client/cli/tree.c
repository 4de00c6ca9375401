#include "client/cli/tree.h"

#include "client/cli/input/element.h"
#include "client/cli/print.h"

#include <sys/param.h>

#define KEY_WIDTH 24
#define INDENT 2

/* NOLINTBEGIN(misc-no-recursion): the library bounds a tree's depth */

static struct span text_of(const gputopk_value *value)
{
    return (struct span){gputopk_value_text(value), gputopk_value_size(value)};
}

static void print_json_entries(const gputopk_value *value, bool keyed)
{
    putchar(keyed ? '{' : '[');
    for (size_t i = 0; i < gputopk_value_size(value); i++) {
        fputs(i ? ", " : "", stdout);
        if (keyed) {
            print_json_text(span_of(gputopk_value_key(value, i)));
            fputs(": ", stdout);
        }
        tree_print_json(gputopk_value_at(value, i));
    }
    putchar(keyed ? '}' : ']');
}

void tree_print_json(const gputopk_value *value)
{
    gputopk_kind kind = gputopk_value_kind(value);
    switch (kind) {
    case GPUTOPK_KIND_BOOLEAN:
        fputs(gputopk_value_number(value).as.i64 ? "true" : "false", stdout);
        break;
    case GPUTOPK_KIND_NUMBER:
        print_json_number(gputopk_value_number(value), GPUTOPK_FLOAT64);
        break;
    case GPUTOPK_KIND_TEXT:
        print_json_text(text_of(value));
        break;
    case GPUTOPK_KIND_BYTES:
        putchar('"');
        for (size_t i = 0; i < gputopk_value_size(value); i++) {
            printf("%02x", (unsigned char)gputopk_value_text(value)[i]);
        }
        putchar('"');
        break;
    case GPUTOPK_KIND_LIST:
    case GPUTOPK_KIND_MAP:
        print_json_entries(value, kind == GPUTOPK_KIND_MAP);
        break;
    default:
        fputs("null", stdout);
    }
}

static void print_on_one_line(const gputopk_value *value)
{
    gputopk_kind kind = gputopk_value_kind(value);
    if (kind == GPUTOPK_KIND_TEXT) {
        print_text(stdout, text_of(value));
    } else if (kind == GPUTOPK_KIND_LIST) {
        fputs(gputopk_value_size(value) ? "" : "none", stdout);
        for (size_t i = 0; i < gputopk_value_size(value); i++) {
            fputs(i ? " " : "", stdout);
            print_on_one_line(gputopk_value_at(value, i));
        }
    } else {
        tree_print_json(value);
    }
}

static bool is_nested(const gputopk_value *value)
{
    return gputopk_value_kind(value) == GPUTOPK_KIND_MAP ||
           gputopk_value_kind(gputopk_value_at(value, 0)) == GPUTOPK_KIND_MAP;
}

/* Prints a map, or a list of maps under their positions. */
static void print_entries(const gputopk_value *parent, int indent)
{
    for (size_t i = 0; i < gputopk_value_size(parent); i++) {
        struct element_text position =
            element_format((gputopk_number){GPUTOPK_UINT64, {.u64 = i}}, GPUTOPK_UINT64);
        const char *key = gputopk_value_key(parent, i);
        struct span name = span_of(key ? key : position.text);
        printf("%*s", indent, "");
        print_text(stdout, name);

        const gputopk_value *value = gputopk_value_at(parent, i);
        if (is_nested(value)) {
            putchar('\n');
            print_entries(value, indent + INDENT);
        } else {
            size_t used = (size_t)indent + name.size;
            printf("%*s  ", used < KEY_WIDTH ? (int)(KEY_WIDTH - used) : 0, "");
            print_on_one_line(value);
            putchar('\n');
        }
    }
}

/* NOLINTEND(misc-no-recursion) */

void tree_print(const gputopk_value *map)
{
    print_entries(map, 0);
}

/* The bytes that print_on_one_line() gives plain text, a number or a boolean. */
static int cell_width(const gputopk_value *value)
{
    gputopk_number number = gputopk_value_number(value);
    if (gputopk_value_kind(value) == GPUTOPK_KIND_BOOLEAN) {
        return (int)strlen(number.as.i64 ? "true" : "false");
    }
    return (int)(number.dtype ? strlen(element_format(number, GPUTOPK_FLOAT64).text)
                              : gputopk_value_size(value));
}

static int column_width(const gputopk_value *list, const char *key)
{
    int width = (int)strlen(key);
    for (size_t i = 0; i < gputopk_value_size(list); i++) {
        width = MAX(width, cell_width(gputopk_value_get(gputopk_value_at(list, i), key)));
    }
    return width;
}

void tree_print_table(const gputopk_value *list, const char *const *keys)
{
    int widths[TREE_MAX_COLUMNS];
    for (size_t column = 0; keys[column]; column++) {
        widths[column] = keys[column + 1] ? column_width(list, keys[column]) + INDENT : 0;
        printf("%-*s", widths[column], keys[column]);
    }
    putchar('\n');
    for (size_t i = 0; i < gputopk_value_size(list); i++) {
        for (size_t column = 0; keys[column]; column++) {
            const gputopk_value *cell = gputopk_value_get(gputopk_value_at(list, i), keys[column]);
            print_on_one_line(cell);
            printf("%*s", MAX(widths[column] - cell_width(cell), 0), "");
        }
        putchar('\n');
    }
}
