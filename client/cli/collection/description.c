#include "client/cli/collection/description.h"

#include "client/cli/connection.h"
#include "client/cli/file.h"
#include "client/cli/print.h"

#include <inttypes.h>

static const char *text_in(const gputopk_value *map, const char *key)
{
    const char *text = gputopk_value_text(gputopk_value_get(map, key));
    return text ? text : "";
}

static uint32_t constant_in(const gputopk_value *map, const char *key, enum name_set set)
{
    uint32_t value;
    return name_parse(set, text_in(map, key), strlen(text_in(map, key)), &value) ? value : 0;
}

bool description_find(gputopk_client *client, const char *collection, struct description *description)
{
    *description = (struct description){0};
    gputopk_result *result;
    if (!connection_check(gputopk_collections(client, &result))) {
        return false;
    }
    const gputopk_value *list = gputopk_result_value(result);
    for (size_t i = 0; i < gputopk_value_size(list); i++) {
        const gputopk_value *map = gputopk_value_at(list, i);
        if (strcmp(text_in(map, "name"), collection) == 0) {
            *description = (struct description){
                .exists = true,
                .dimension = gputopk_value_number(gputopk_value_get(map, "dimension")).as.i64,
                .count = gputopk_value_number(gputopk_value_get(map, "count")).as.i64,
                .metric = constant_in(map, "metric", NAMES_METRIC),
                .dtype = constant_in(map, "dtype", NAMES_DTYPE),
            };
        }
    }
    gputopk_result_free(result);
    bool is_known = description->dimension > 0 && description->metric && description->dtype;
    return !description->exists || is_known ||
           COMPLAIN(collection, "has settings that this release of gpu-topk does not know");
}

bool description_require(gputopk_client *client, const char *collection, struct description *description)
{
    /* A fetch has the daemon say why there is none, as when the collection's file is damaged. */
    return connection_check(gputopk_fetch(client, collection, NULL, 0, NULL)) &&
           description_find(client, collection, description) &&
           (description->exists || COMPLAIN(collection, "has just been dropped"));
}

bool description_check_dimension(const struct description *description, const char *path, size_t dimension)
{
    return dimension == (size_t)description->dimension ||
           COMPLAIN(file_name(path), "has %zu numbers in a row, but the collection's vectors have %" PRId64,
                    dimension, description->dimension);
}
