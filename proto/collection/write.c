/* The requests of upsert and delete. */
#include "proto/collection/reader.h"

#include <inttypes.h>
#include <stdio.h>

enum { COLLECTION, IDS, DELETE_FIELDS, VECTORS = DELETE_FIELDS, DTYPE, ATTRIBUTES, UPSERT_FIELDS };

static const struct field fields[UPSERT_FIELDS] = {
    [COLLECTION] = FIELD("collection"), [IDS] = FIELD("ids"),
    [VECTORS] = FIELD("vectors"),       [DTYPE] = {VECTORS_DTYPE(struct write_request, vectors.dtype)},
    [ATTRIBUTES] = FIELD("attributes"),
};

static bool check_ids(struct integers ids, struct failure *failure)
{
    for (size_t i = 0; i < ids.count; i++) {
        if (ids.items[i] < 0) {
            return REFUSE(failure, "ids: item %zu must be 0 or more, got %" PRId64, i, ids.items[i]);
        }
    }
    return true;
}

static bool read_columns(struct reader *reader, const struct value *map, struct write_request *request)
{
    if (map->token.kind != TOKEN_MAP || map->token.size > COLLECTION_MAX_ATTRIBUTES) {
        return value_refuse(map, "attributes", "a map from each attribute's name to its column",
                            reader->failure);
    }
    struct cursor cursor = {reader->message, map->contents};
    while (request->given_count < map->token.size) {
        struct named_column *column = &request->given[request->given_count++];
        struct value value;
        if (!read_entry(reader, &cursor, "attributes", &column->name, &value)) {
            return false;
        }
        char field[sizeof "attributes." + COLLECTION_MAX_NAME];
        snprintf(field, sizeof field, "attributes.%s", column->name.text);
        if (!read_integers(reader, &value, field, &column->values)) {
            return false;
        }
        if (column->values.count != request->ids.count) {
            return REFUSE(reader->failure, "%s: must have one entry for each of the %zu ids, got %zu", field,
                          request->ids.count, column->values.count);
        }
    }
    return true;
}

bool upsert_decode(const struct message *message, void *workspace, struct write_request *request,
                   struct failure *failure)
{
    static const struct schema schema = {fields, UPSERT_FIELDS, .is_flat = false};
    static const struct reference_names names = {REFERENCE_NAMES("vectors")};
    struct reader reader = {message, workspace, failure};
    struct value values[UPSERT_FIELDS];
    request->given_count = request->vectors.dtype = 0;
    return read_fields(&reader, "upsert", &schema, values, request, &request->collection) &&
           read_integers(&reader, &values[IDS], "ids", &request->ids) && check_ids(request->ids, failure) &&
           read_vectors(&reader, &values[VECTORS], &names, &request->vectors) &&
           (!value_is_present(&values[ATTRIBUTES]) || read_columns(&reader, &values[ATTRIBUTES], request));
}

static bool fit_columns(struct write_request *request, const struct collection_settings *settings,
                        struct failure *failure)
{
    memset((void *)request->attributes, 0, sizeof request->attributes);
    for (const struct named_column *given = request->given; given < request->given + request->given_count;
         given++) {
        uint32_t place = 0;
        if (!find_attribute(settings, "attributes", &given->name, &place, failure)) {
            return false;
        }
        if (request->attributes[place]) {
            return REFUSE(failure, "attributes: must give %s once, got it twice", given->name.text);
        }
        request->attributes[place] = given->values.items;
    }
    for (uint32_t place = 0; place < settings->attribute_count; place++) {
        if (!request->attributes[place]) {
            return REFUSE(failure, "attributes: %s is required, as is each that the collection declares",
                          settings->attributes[place].text);
        }
    }
    return true;
}

bool upsert_fit(struct write_request *request, const struct collection_settings *settings,
                struct failure *failure)
{
    if (!vectors_fit(&request->vectors, settings->dimension, failure)) {
        return false;
    }
    if ((size_t)request->vectors.count != request->ids.count) {
        return REFUSE(failure,
                      "ids: must have one entry for each of the %" PRId64 " vectors of dimension %" PRIu32
                      ", got %zu",
                      request->vectors.count, settings->dimension, request->ids.count);
    }
    return fit_columns(request, settings, failure);
}

bool delete_decode(const struct message *message, void *workspace, struct write_request *request,
                   struct failure *failure)
{
    static const struct schema schema = {fields, DELETE_FIELDS, .is_flat = false};
    struct reader reader = {message, workspace, failure};
    struct value values[DELETE_FIELDS];
    request->vectors = (struct vectors){0};
    return read_fields(&reader, "delete", &schema, values, request, &request->collection) &&
           read_integers(&reader, &values[IDS], "ids", &request->ids);
}
