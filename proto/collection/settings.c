#include "proto/collection/settings.h"

#include <string.h>

bool collection_name_set(struct collection_name *name, const char *text, size_t size)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    if (size == 0 || size > COLLECTION_MAX_NAME) {
        return false;
    }
    memcpy(name->text, text, size);
    name->text[size] = '\0';
    return strspn(name->text, allowed) == size;
}

int collection_find_attribute(const struct collection_settings *settings, const char *name)
{
    for (uint32_t i = 0; i < settings->attribute_count; i++) {
        if (strcmp(settings->attributes[i].text, name) == 0) {
            return (int)i;
        }
    }
    return -1;
}
