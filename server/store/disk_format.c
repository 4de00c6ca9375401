/* Format 1, which every later release must open. docs/storage.md describes it. */
#include "server/store/disk_file.h"

#include "proto/names.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "blobs are little-endian, and are stored as they lie");

/* Rows lie in the order of their coming. Were they kept by id, a load of ids that come in no order, such as
 * hashes, would write a page or more for each. */
static const char tables[] =
    "CREATE TABLE collection (name TEXT, dimension INTEGER, metric TEXT, dtype TEXT, attributes TEXT,"
    " version INTEGER, count INTEGER, rows_checksum INTEGER, checksum INTEGER);"
    "CREATE TABLE rows (place INTEGER PRIMARY KEY, id INTEGER UNIQUE, checksum INTEGER, attributes BLOB,"
    " vector BLOB);"
    "CREATE TABLE removed (place INTEGER PRIMARY KEY)";

static const char *const statements[DISK_STATEMENTS] = {
    [DISK_SCAN] = "SELECT id, place, checksum, attributes, vector FROM rows WHERE place NOT IN removed"
                  " ORDER BY place",
    [DISK_FIND] = "SELECT checksum FROM rows WHERE id = ?1 AND place NOT IN removed",
    [DISK_PUT] = "INSERT INTO rows VALUES (NULL, ?1, ?2, ?3, ?4)"
                 " ON CONFLICT (id) DO UPDATE SET checksum = ?2, attributes = ?3, vector = ?4",
    [DISK_MARK] = "INSERT INTO removed VALUES ((SELECT place FROM rows WHERE id = ?1))",
    [DISK_UNMARK] = "DELETE FROM removed WHERE place = (SELECT place FROM rows WHERE id = ?1)",
    [DISK_SET_TOTALS] = "UPDATE collection SET version = ?1, count = ?2, rows_checksum = ?3, checksum = ?4",
    [DISK_PAGES] = "PRAGMA page_count",
};

struct attribute_list {
    char text[COLLECTION_MAX_ATTRIBUTES * (COLLECTION_MAX_NAME + 1)];
};

static struct attribute_list join_attributes(const struct collection_settings *settings)
{
    struct attribute_list list = {""};
    char *end = list.text;
    for (uint32_t i = 0; i < settings->attribute_count; i++) {
        end += sprintf(end, "%s%s", i ? "," : "", settings->attributes[i].text);
    }
    return list;
}

static bool split_attributes(const char *text, struct collection_settings *settings)
{
    while (*text) {
        size_t size = strcspn(text, ",");
        struct collection_name name;
        if (settings->attribute_count == COLLECTION_MAX_ATTRIBUTES ||
            !collection_name_set(&name, text, size) || collection_find_attribute(settings, name.text) >= 0) {
            return false;
        }
        settings->attributes[settings->attribute_count++] = name;
        text += size + (text[size] == ',');
    }
    return true;
}

static uint64_t collection_checksum(const struct collection_settings *settings,
                                    const struct disk_totals *totals)
{
    char text[sizeof(struct attribute_list) + 256];
    int size = snprintf(text, sizeof text, "%s %" PRIu32 " %s %s %s %" PRIu64 " %" PRId64 " %" PRId64,
                        settings->name.text, settings->dimension, name_of(NAMES_METRIC, settings->metric),
                        name_of(NAMES_DTYPE, settings->dtype), join_attributes(settings).text,
                        totals->version, totals->count, (int64_t)totals->checksum);
    return XXH3_64bits(text, (size_t)size);
}

uint64_t disk_format_checksum(const struct disk_file *file, const int64_t *columns, const void *vector)
{
    uint64_t seed = XXH3_64bits(columns, (1 + file->settings.attribute_count) * sizeof *columns);
    return XXH3_64bits_withSeed(vector, collection_vector_size(&file->settings), seed);
}

bool disk_format_damaged(struct disk_file *file, const char *format, ...)
{
    if (disk_file_is_ok(file)) {
        char cause[FAILURE_TEXT_SIZE];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        failure_set(&file->failure, GPUTOPK_INTERNAL, "the file is damaged: %s", cause);
    }
    return false;
}

static bool prepare_statements(struct disk_file *file)
{
    for (int i = 0; i < DISK_STATEMENTS; i++) {
        disk_sql_prepare(file, statements[i], &file->statements[i]);
    }
    file->page_size = disk_sql_integer(file, "PRAGMA page_size");
    return disk_file_is_ok(file);
}

bool disk_format_set_totals(struct disk_file *file, const struct disk_totals *totals)
{
    sqlite3_stmt *statement = file->statements[DISK_SET_TOTALS];
    sqlite3_bind_int64(statement, 1, (int64_t)totals->version);
    sqlite3_bind_int64(statement, 2, totals->count);
    sqlite3_bind_int64(statement, 3, (int64_t)totals->checksum);
    sqlite3_bind_int64(statement, 4, (int64_t)collection_checksum(&file->settings, totals));
    disk_sql_once(file, statement, &(int64_t){0});
    return disk_file_is_ok(file);
}

/* Large pages load faster, but a commit writes a whole page for each row that lies apart from the others. So
 * this is the smallest that rows fill well. A row that suits none runs on from page to page. */
static int choose_page_size(const struct collection_settings *settings)
{
    enum { SMALLEST = 8192, LARGEST = 65536, ROW_OVERHEAD = 24 };
    size_t row =
        collection_vector_size(settings) + settings->attribute_count * sizeof(int64_t) + ROW_OVERHEAD;
    for (size_t page = SMALLEST; page <= LARGEST; page *= 2) {
        if (page % row <= page / 6) {
            return (int)page;
        }
    }
    return SMALLEST;
}

/* Names are safe in SQL's text: collection_name_set() has passed them. */
bool disk_format_create(struct disk_file *file, const struct collection_settings *settings)
{
    file->settings = *settings;
    disk_sql_run(
        file,
        "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" DISK_WRITING_CACHE
        "PRAGMA auto_vacuum = FULL; PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
        choose_page_size(settings), DISK_APPLICATION_ID, DISK_FORMAT, tables);
    disk_sql_run(file, "INSERT INTO collection VALUES ('%s', %" PRIu32 ", '%s', '%s', '%s', 0, 0, 0, 0)",
                 settings->name.text, settings->dimension, name_of(NAMES_METRIC, settings->metric),
                 name_of(NAMES_DTYPE, settings->dtype), join_attributes(settings).text);
    return prepare_statements(file);
}

/* Before SQLite looks at it, since SQLite takes an empty file for a new one, and deletes its log. */
static bool check_header(struct disk_file *file)
{
    enum { APPLICATION_ID_AT = 17 };
    uint32_t header[25];
    sqlite3_file *handle = disk_sql_handle(file, false);
    errno = 0;
    int result = handle->pMethods->xRead(handle, header, sizeof header, 0);
    if (result == SQLITE_IOERR_SHORT_READ) {
        return disk_format_damaged(file, "it is empty or cut short");
    }
    return disk_sql_check(file, result) &&
           (be32toh(header[APPLICATION_ID_AT]) == DISK_APPLICATION_ID ||
            disk_format_damaged(file, "it does not begin as a collection does"));
}

static bool check_format(struct disk_file *file)
{
    int64_t format = disk_sql_integer(file, "PRAGMA user_version");
    if (format > DISK_FORMAT) {
        failure_set(&file->failure, GPUTOPK_UNSUPPORTED,
                    "the file has format version %" PRId64
                    ", from a newer release; gpu-topkd " GPUTOPK_VERSION " reads up to version %d",
                    format, DISK_FORMAT);
        return false;
    }
    return format > 0 || disk_format_damaged(file, "it has no format version");
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "?";
}

static bool read_collection(struct disk_file *file, sqlite3_stmt *row)
{
    struct collection_settings *settings = &file->settings;
    const char *name = text_at(row, 0);
    int64_t dimension = sqlite3_column_int64(row, 1);
    const char *metric = text_at(row, 2);
    const char *dtype = text_at(row, 3);
    settings->dimension = (uint32_t)dimension;
    file->committed = (struct disk_totals){.version = (uint64_t)sqlite3_column_int64(row, 5),
                                           .count = sqlite3_column_int64(row, 6),
                                           .checksum = (uint64_t)sqlite3_column_int64(row, 7)};
    return collection_name_set(&settings->name, name, strlen(name)) && dimension >= 1 &&
           dimension <= COLLECTION_MAX_DIMENSION &&
           name_parse(NAMES_METRIC, metric, strlen(metric), &settings->metric) &&
           name_parse(NAMES_DTYPE, dtype, strlen(dtype), &settings->dtype) &&
           (settings->dtype == GPUTOPK_FLOAT32 || settings->dtype == GPUTOPK_FLOAT16 ||
            settings->dtype == GPUTOPK_BFLOAT16) &&
           split_attributes(text_at(row, 4), settings) && file->committed.count >= 0 &&
           collection_checksum(settings, &file->committed) == (uint64_t)sqlite3_column_int64(row, 8);
}

bool disk_format_open(struct disk_file *file)
{
    if (!disk_file_is_ok(file) || !check_header(file) || !disk_sql_run(file, "BEGIN") ||
        !check_format(file)) {
        return false;
    }
    sqlite3_stmt *row = NULL;
    disk_sql_prepare(
        file,
        "SELECT name, dimension, metric, dtype, attributes, version, count, rows_checksum, checksum"
        " FROM collection",
        &row);
    if (!disk_sql_step(file, row) || !read_collection(file, row)) {
        disk_format_damaged(file, "its settings do not match their checksum");
    }
    sqlite3_finalize(row);
    return disk_sql_run(file, "PRAGMA cache_size = -1024; PRAGMA cell_size_check = ON") &&
           prepare_statements(file);
}
