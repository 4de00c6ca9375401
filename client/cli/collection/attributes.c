#include "client/cli/collection/attributes.h"

#include <string.h>

bool attribute_flag(const struct flag_use *use)
{
    struct attribute_flags *flags = use->member;
    if (flags->count == COLLECTION_MAX_ATTRIBUTES) {
        return REFUSE(use->failure, "a collection has at most %d attributes", COLLECTION_MAX_ATTRIBUTES);
    }
    struct collection_name *name = &flags->names[flags->count];
    const char *equals = strchr(use->text, '=');
    if (!equals || !equals[1] || !collection_name_set(name, use->text, (size_t)(equals - use->text))) {
        return flag_must_be(use, "%s, with a name of up to %d of A-Z, a-z, 0-9, _ and -", use->flag->argument,
                            COLLECTION_MAX_NAME);
    }
    for (uint32_t i = 0; i < flags->count; i++) {
        if (strcmp(flags->names[i].text, name->text) == 0) {
            return REFUSE(use->failure, "%s is given twice", name->text);
        }
    }
    flags->texts[flags->count++] = equals + 1;
    return true;
}
