#include "client/cli/field_flags.h"

#include "client/cli/input/element.h"
#include "client/cli/input/numeral.h"

#include <math.h>

static bool read_number(const struct flag_use *use, gputopk_number *number)
{
    struct numeral numeral;
    if (strchr(use->text, ',') || !numeral_parse(span_of(use->text), '.', &numeral) ||
        isnan(numeral.nearest)) {
        flag_must_be(use, "a number such as 12, -0.5 or 1e6");
        return false;
    }
    *number = numeral.number;
    return true;
}

bool field_flags_number(const struct flag_use *use)
{
    return read_number(use, use->member);
}

static bool parse_real(const struct flag_use *use)
{
    gputopk_number number;
    if (!read_number(use, &number)) {
        return false;
    }
    *(double *)use->member = number_as_double(number);
    return number_as_double(number) != 0 || REFUSE(use->failure, "must not be 0");
}

/* A natural or a real cannot be 0, which would leave the field out. */
void field_flags_make(const struct schema *schema, struct flag flags[SCHEMA_MAX_FIELDS + 1])
{
    static flag_parser *const parsers[] = {[SCALAR_BOOLEAN] = flag_switch,
                                           [SCALAR_NAME] = flag_name,
                                           [SCALAR_NATURAL] = flag_count,
                                           [SCALAR_NUMBER] = field_flags_number,
                                           [SCALAR_REAL] = parse_real};
    for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
        if (field->flag) {
            *flags++ =
                (struct flag){field->flag,   field->argument, field->help,           parsers[field->kind],
                              field->option, .min = 1,        .names = field->names, .letter = field->letter};
        }
    }
    *flags = (struct flag){0};
}
