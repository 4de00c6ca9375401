/* `gpu-topk export`: a collection into .npy files, a page at a time. */
#include "client/cli/collection/attributes.h"
#include "client/cli/collection/description.h"
#include "client/cli/connection.h"
#include "client/cli/npy_writer.h"
#include "client/cli/print.h"
#include "client/cli/progress.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAGE_ELEMENTS (INT64_C(4) << 20)

enum { VECTORS, IDS, COLUMNS, MAX_FILES = COLUMNS + COLLECTION_MAX_ATTRIBUTES };

struct export
{
    const char *collection;
    struct connection_settings connection;
    struct attribute_flags attributes;
    struct npy_writer files[MAX_FILES];

    int64_t count; /* so far */
    int64_t last_id;
    int64_t first_version;
    int64_t last_version;
};

#define AT(name) .member = MEMBER(struct export, name)

static const struct flag output_flags[] = {
    {"ids", "FILE", "write the ids to this .npy file", flag_text, AT(files[IDS].path)},
    {"attribute", "NAME=FILE", "write that attribute to this one; give it for each that you want",
     attribute_flag, AT(attributes)},
    {0},
};

static bool open_files(struct export *export, const struct description *description)
{
    for (size_t i = 0; i < COLUMNS + export->attributes.count; i++) {
        struct npy_writer *file = &export->files[i];
        file->path = i < COLUMNS ? file->path : export->attributes.texts[i - COLUMNS];
        file->dtype = i == VECTORS ? description->dtype : GPUTOPK_INT64;
        file->columns = i == VECTORS ? description->dimension : NPY_FLAT;
        if (!npy_writer_open(file)) {
            return false;
        }
    }
    return true;
}

static bool write_column(struct npy_writer *file, const gputopk_vectors *page, const char *name)
{
    for (uint32_t i = 0; i < page->attribute_count; i++) {
        if (strcmp(page->attributes[i].name, name) == 0) {
            return npy_writer_add(file, page->attributes[i].values, page->count);
        }
    }
    return COMPLAIN("--attribute", "the collection has no attribute %s", name);
}

static bool write_page(struct export *export, const gputopk_result *result)
{
    const gputopk_vectors *page = gputopk_result_vectors(result);
    struct npy_writer *files = export->files;
    if (page->count > 0 &&
        (page->dimension != files[VECTORS].columns || page->dtype != files[VECTORS].dtype)) {
        return COMPLAIN(export->collection, "was replaced by another collection while it was read");
    }
    bool written = npy_writer_add(&files[VECTORS], page->data, page->count) &&
                   npy_writer_add(&files[IDS], page->ids, page->count);
    for (uint32_t i = 0; written && i < export->attributes.count; i++) {
        written = write_column(&files[COLUMNS + i], page, export->attributes.names[i].text);
    }
    export->last_version = gputopk_result_version(result);
    export->first_version = export->count ? export->first_version : export->last_version;
    export->count += page->count;
    export->last_id = page->count ? page->ids[page->count - 1] : export->last_id;
    return written;
}

static bool write_pages(gputopk_client *client, struct export *export, const struct description *description)
{
    int64_t limit = PAGE_ELEMENTS / (description->dimension + COLLECTION_MAX_ATTRIBUTES) + 1;
    for (bool more = true; more;) {
        progress_show(export->count, description->count, "vectors");
        gputopk_result *result;
        gputopk_status status =
            gputopk_fetch_page(client, export->collection, export->last_id, limit, &result);
        progress_clear();
        if (status == GPUTOPK_TOO_LARGE && limit > 1) { /* for this daemon's limit on a reply */
            limit /= 2;
            continue;
        }
        bool written = connection_check(status) && write_page(export, result);
        more = written && gputopk_result_vectors(result)->count == limit;
        gputopk_result_free(result);
        if (!written) {
            return false;
        }
    }
    return true;
}

static bool report(const struct export *export)
{
    if (export->first_version != export->last_version) {
        print_message(export->collection,
                      "note: it went from version %" PRId64 " to %" PRId64
                      " while it was read, so the files may hold some of those writes and not others",
                      export->first_version, export->last_version);
    }
    if (!export->files[IDS].path && export->last_id != export->count - 1) {
        print_message(export->collection,
                      "note: its ids are not the rows' numbers; to keep them, pass --ids FILE");
    }
    printf("wrote %" PRId64 " vectors of dimension %" PRId64 " from %s\n", export->count,
           export->files[VECTORS].columns, export->collection);
    return print_flush();
}

static bool run(struct export *export)
{
    gputopk_client *client = connection_open(&export->connection);
    struct description description;
    bool done = client && description_require(client, export->collection, &description) &&
                open_files(export, &description) && write_pages(client, export, &description) &&
                npy_writers_publish(export->files, MAX_FILES);
    gputopk_close(client);
    for (size_t i = 0; i < MAX_FILES; i++) {
        npy_writer_free(&export->files[i]);
    }
    return done && report(export);
}

int export_main(int argc, char **argv)
{
    const struct flag_group groups[] = {
        {"Output", output_flags, 0}, {"Daemon", connection_flags, offsetof(struct export, connection)}, {0}};
    const struct command command = {
        .name = "gpu-topk export",
        .introduction =
            "Usage: gpu-topk export COLLECTION FILE [OPTION]...\n"
            "Write the vectors of COLLECTION to FILE as a .npy array, by rising id.\n"
            "\n"
            "They keep their type, but bfloat16 becomes float32. The collection is read in pages, so this\n"
            "is no snapshot if it is written to meanwhile, and a note then says so.\n",
        .groups = groups,
        .conclusion = "\nExamples:\n"
                      "  gpu-topk export news vectors.npy --ids ids.npy --attribute month=months.npy\n",
        .more_operands = 1,
    };
    struct export export = {.last_id = -1};
    const char *operands[2] = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &export, operands, &status)) {
        return status;
    }
    if (!operands[1]) {
        return command_refuse(&command, "name a collection and a file");
    }
    export.collection = operands[0];
    export.files[VECTORS].path = operands[1];
    return run(&export) ? EXIT_SUCCESS : EXIT_FAILURE;
}
