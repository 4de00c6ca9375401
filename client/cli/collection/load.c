/* `gpu-topk load`: a file's vectors into a collection, in parts. */
#include "client/cli/collection/attributes.h"
#include "client/cli/collection/description.h"
#include "client/cli/collection/vectors.h"
#include "client/cli/connection.h"
#include "client/cli/dialect_flags.h"
#include "client/cli/input/cell.h"
#include "client/cli/print.h"
#include "client/cli/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define PART_BYTES ((size_t)64 << 20)
#define NO_FIRST_ID (-1)

struct load {
    const char *collection;
    const char *path;
    struct connection_settings connection;
    struct dialect dialect;
    gputopk_collection_settings settings;
    const char *id_list;
    int64_t first_id;
    struct attribute_flags attributes;

    struct numbers input;
    struct integers ids;
    struct integers columns[COLLECTION_MAX_ATTRIBUTES];
};

#define AT(name) .member = MEMBER(struct load, name)

static const struct flag collection_flags[] = {
    {"metric", "NAME", "dot, cosine or l2; a new collection needs it", flag_name, AT(settings.metric),
     .names = NAMES_METRIC},
    {"store", "TYPE", "what a new collection keeps: float32 (default), float16 or bfloat16", flag_name,
     AT(settings.dtype), .names = NAMES_DTYPE},
    {0},
};

static const struct flag vector_flags[] = {
    {"ids", "LIST", "an id for each vector; one that is already there is replaced", flag_text, AT(id_list)},
    {"first-id", "N", "or number them from N (default: 0, but only in an empty collection)", flag_count,
     AT(first_id)},
    {"attribute", "NAME=LIST", "an integer for all the vectors, or for each; give it for every attribute",
     attribute_flag, AT(attributes)},
    {0},
};

/* A table's index looks as if it gave the ids. */
static void note_row_names(const struct load *load)
{
    const struct sheet *sheet = &load->input.sheet;
    for (size_t row = 0; row < load->ids.count && sheet_row_name(sheet, row).text; row++) {
        struct span name = sheet_row_name(sheet, row);
        int64_t number = 0;
        if (!cell_read_integer(name, &number) || number != load->ids.items[row]) {
            print_message(file_name(load->path),
                          "note: the first column is not stored, and %s on line %zu gets the id %" PRId64
                          "; for other ids, pass --ids",
                          QUOTED(name), sheet->layout.data[row].line, load->ids.items[row]);
            return;
        }
    }
}

static bool number_rows(struct load *load, size_t rows)
{
    int64_t first = MAX(load->first_id, 0);
    if (rows > 0 && rows - 1 > (uint64_t)(INT64_MAX - first)) {
        return COMPLAIN("--first-id", "leaves no room for %zu ids below 2^63", rows);
    }
    if (!integers_allocate(&load->ids, rows)) {
        return false;
    }
    for (size_t row = 0; row < rows; row++) {
        load->ids.items[row] = first + (int64_t)row;
    }
    note_row_names(load);
    return true;
}

static bool read_ids(struct load *load, size_t rows)
{
    if (!integers_parse("--ids", load->id_list, &load->ids)) {
        return false;
    }
    if (load->ids.count != rows) {
        return COMPLAIN("--ids", "needs a number for each of the %zu vectors; got %zu", rows,
                        load->ids.count);
    }
    for (size_t row = 0; row < rows; row++) {
        if (load->ids.items[row] < 0) {
            return COMPLAIN("--ids", "must be 0 or more, but that of row %zu is %" PRId64, row,
                            load->ids.items[row]);
        }
    }
    return true;
}

static bool read_files(struct load *load)
{
    const struct array *array = &load->input.sheet.array;
    bool read = vectors_load(load->path, &load->dialect, &load->input) &&
                (load->id_list ? read_ids : number_rows)(load, array->rows);
    for (uint32_t i = 0; read && i < load->attributes.count; i++) {
        read = integers_parse_each(load->attributes.names[i].text, load->attributes.texts[i], array->rows,
                                   &load->columns[i]);
    }
    return read;
}

static bool create(gputopk_client *client, const struct load *load)
{
    if (!load->settings.metric) {
        return COMPLAIN(load->collection,
                        "there is no such collection; to make it, pass --metric dot, cosine or l2");
    }
    size_t dimension = load->input.sheet.array.n;
    if (dimension < 1 || dimension > COLLECTION_MAX_DIMENSION) {
        return COMPLAIN(file_name(load->path), "has %zu numbers in a row, but a vector has 1 to %d",
                        dimension, COLLECTION_MAX_DIMENSION);
    }
    const char *names[COLLECTION_MAX_ATTRIBUTES];
    for (uint32_t i = 0; i < load->attributes.count; i++) {
        names[i] = load->attributes.names[i].text;
    }
    const gputopk_collection_settings settings = {(int64_t)dimension, load->settings.metric,
                                                  load->settings.dtype, names, load->attributes.count};
    gputopk_status status = gputopk_create(client, load->collection, &settings, NULL);
    if (!connection_check(status) && status == GPUTOPK_ALREADY_EXISTS) { /* as when its file is damaged */
        description_require(client, load->collection, &(struct description){0});
    }
    return status == GPUTOPK_OK;
}

static bool check_setting(const char *flag, enum name_set set, uint32_t given, uint32_t present)
{
    return !given || given == present ||
           COMPLAIN(flag, "the collection has %s, which cannot be changed", name_of(set, present));
}

/* Makes the collection, or checks the one that is there. */
static bool prepare(gputopk_client *client, const struct load *load)
{
    struct description found;
    if (!description_find(client, load->collection, &found)) {
        return false;
    }
    if (!found.exists) {
        return create(client, load);
    }
    if (found.count > 0 && !load->id_list && load->first_id == NO_FIRST_ID) {
        return COMPLAIN(load->collection,
                        "has %" PRId64 " vectors, which ids from 0 could replace; pass --first-id or --ids",
                        found.count);
    }
    return description_check_dimension(&found, load->path, load->input.sheet.array.n) &&
           check_setting("--metric", NAMES_METRIC, load->settings.metric, found.metric) &&
           check_setting("--store", NAMES_DTYPE, load->settings.dtype, found.dtype);
}

static void explain_failure(const struct load *load, gputopk_status status, size_t first, size_t rows)
{
    const char *name = file_name(load->path);
    bool is_in_doubt =
        status == GPUTOPK_CONNECTION_LOST || status == GPUTOPK_TIMED_OUT || status == GPUTOPK_INTERNAL;
    if (first > 0) {
        print_message(name, "its first %zu rows are stored; the message above counts rows from there", first);
    }
    if (is_in_doubt) {
        print_message(name, "rows %zu to %zu may or may not be stored", first, first + rows - 1);
    }
    if ((first > 0 || is_in_doubt) && !load->id_list) {
        print_message(name, "to finish, load all of it again with --first-id %" PRId64, load->ids.items[0]);
    }
}

/* `buffer` is a shared one that holds a part, or NULL. */
static bool send_part(gputopk_client *client, const struct load *load, size_t first, size_t rows,
                      void *buffer)
{
    const struct array *array = &load->input.sheet.array;
    size_t row_size = array->n * gputopk_dtype_size(array->dtype);
    const char *data = (const char *)array->data + first * row_size;
    gputopk_attribute attributes[COLLECTION_MAX_ATTRIBUTES];
    for (uint32_t i = 0; i < load->attributes.count; i++) {
        attributes[i] = (gputopk_attribute){load->attributes.names[i].text, load->columns[i].items + first};
    }
    const gputopk_vectors part = {.count = (int64_t)rows,
                                  .dimension = (int64_t)array->n,
                                  .ids = load->ids.items + first,
                                  .data = buffer ? memcpy(buffer, data, rows * row_size) : data,
                                  .attributes = attributes,
                                  .attribute_count = load->attributes.count,
                                  .dtype = array->dtype};
    progress_show((int64_t)first, (int64_t)array->rows, "vectors");
    gputopk_status status = gputopk_upsert(client, load->collection, &part, NULL);
    if (status || first + rows == array->rows) {
        progress_clear();
    }
    if (!connection_check(status)) {
        explain_failure(load, status, first, rows);
    }
    return status == GPUTOPK_OK;
}

static bool send_all(gputopk_client *client, const struct load *load)
{
    const struct array *array = &load->input.sheet.array;
    size_t row_size = array->n * gputopk_dtype_size(array->dtype);
    size_t part_rows = MIN(PART_BYTES / MAX(row_size, 1), array->rows);
    void *buffer = connection_share(client, part_rows * row_size);
    for (size_t first = 0; first < array->rows; first += part_rows) {
        if (!send_part(client, load, first, MIN(part_rows, array->rows - first), buffer)) {
            return false;
        }
    }
    struct description now;
    if (!description_find(client, load->collection, &now)) {
        return false;
    }
    printf("stored %zu vectors of dimension %zu in %s, which now has %" PRId64 "\n", array->rows, array->n,
           load->collection, now.count);
    return print_flush();
}

static bool run(struct load *load)
{
    gputopk_client *client = read_files(load) ? connection_open(&load->connection) : NULL;
    bool done = client && prepare(client, load) && send_all(client, load);
    gputopk_close(client);
    numbers_free(&load->input);
    free(load->ids.items);
    for (uint32_t i = 0; i < load->attributes.count; i++) {
        free(load->columns[i].items);
    }
    return done;
}

int load_main(int argc, char **argv)
{
    const struct flag_group groups[] = {{"The collection", collection_flags, 0},
                                        {"Each vector", vector_flags, 0},
                                        {"Input", vectors_flags, offsetof(struct load, dialect)},
                                        {"Text tables", dialect_flags, offsetof(struct load, dialect)},
                                        {"Daemon", connection_flags, offsetof(struct load, connection)},
                                        {0}};
    const struct command command = {
        .name = "gpu-topk load",
        .introduction =
            "Usage: gpu-topk load COLLECTION FILE [OPTION]...\n"
            "Store each row of FILE as a vector of COLLECTION, which is made if need be.\n"
            "\n"
            "FILE is a .npy array or a text table; - is standard input. A LIST is integers with commas\n"
            "between them, or @FILE. A large file is not stored all at once: it goes in parts of up to\n"
            "64 MiB, and if one fails, those before it stay.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk load docs embeddings.npy --metric cosine\n"
                      "  gpu-topk load news may.npy --metric dot --ids @ids.npy --attribute month=5\n",
        .more_operands = 1,
    };
    struct load load = {.first_id = NO_FIRST_ID};
    const char *operands[2] = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &load, operands, &status)) {
        return status;
    }
    if (!operands[1]) {
        return command_refuse(&command, "name a collection and a file");
    }
    if (load.id_list && load.first_id != NO_FIRST_ID) {
        return command_refuse(&command, "--ids and --first-id both give the ids; pass one");
    }
    load.collection = operands[0];
    load.path = operands[1];
    return run(&load) ? EXIT_SUCCESS : EXIT_FAILURE;
}
