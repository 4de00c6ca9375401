#include "client/cli/report.h"

#include "client/cli/input/element.h"
#include "client/cli/print.h"

/* What can be shown of a winner, in the table's order. Text comes last, since its width is unknown. */
enum detail {
    DETAIL_INDEX,
    DETAIL_VALUE,
    DETAIL_LOGPROB,
    DETAIL_ID,
    DETAIL_LINE,
    DETAIL_LABEL,
    DETAIL_TEXT,
    DETAIL_COUNT
};

static const struct {
    const char *heading;
    const char *json_key;
} detail_names[DETAIL_COUNT] = {{"index", "indices"}, {"value", "values"}, {"logprob", "logprobs"},
                                {"id", "ids"},        {"line", "lines"},   {"label", "labels"},
                                {"text", "texts"}};

struct report {
    const struct query *query;
    const struct sheet *sheet;
    const gputopk_result *result;
    bool shown[DETAIL_COUNT];
};

/* One row's part of the result's arrays. */
struct entries {
    size_t row;
    size_t first;
    size_t end;
};

static size_t count_of(const gputopk_result *result, size_t row)
{
    return element_get(result->counts, result->index_dtype, row).as.u64;
}

/* Moves on to `row`, from the one before it. A draw's count is of what it was drawn from. */
static void move_to(const struct report *report, size_t row, struct entries *entries)
{
    const gputopk_result *result = report->result;
    size_t first = report->query->options.packed && row > 0 ? entries->end : row * (size_t)result->k;
    size_t count = result->logprobs ? count_of(result, row) > 0 : count_of(result, row);
    *entries = (struct entries){row, first, first + count};
}

static size_t index_of(const gputopk_result *result, size_t entry)
{
    return element_get(result->indices, result->index_dtype, entry).as.u64;
}

/* Labels and lines are looked up by the daemon's indices, so those must lie within a row. */
static bool result_fits(const struct report *report)
{
    const struct query *query = report->query;
    const gputopk_result *result = report->result;
    struct entries entries = {0};
    bool fits = (size_t)result->rows == query->rows;
    for (size_t row = 0; fits && row < query->rows; row++) {
        move_to(report, row, &entries);
        fits = entries.end - entries.first <= (size_t)result->k;
        for (size_t entry = entries.first; fits && entry < entries.end; entry++) {
            fits = index_of(result, entry) < query->n;
        }
    }
    return fits;
}

static bool is_text(enum detail detail)
{
    return detail >= DETAIL_LABEL;
}

static gputopk_number number_of(const struct report *report, enum detail detail, size_t entry)
{
    const gputopk_result *result = report->result;
    if (detail == DETAIL_VALUE) {
        return element_get(result->values, result->dtype, entry);
    }
    if (detail == DETAIL_LOGPROB) {
        return element_get(result->logprobs, GPUTOPK_FLOAT32, entry);
    }
    if (detail == DETAIL_ID) {
        return element_get(result->ids, GPUTOPK_INT64, entry);
    }
    size_t index = index_of(result, entry);
    return (gputopk_number){GPUTOPK_UINT64,
                            {.u64 = detail == DETAIL_LINE ? report->sheet->layout.data[index].line : index}};
}

static struct span text_of(const struct report *report, enum detail detail, size_t entry)
{
    size_t index = index_of(report->result, entry);
    if (detail == DETAIL_TEXT) {
        return report->sheet->layout.data[index].source;
    }
    const struct lines *labels = &report->query->labels;
    return labels->items ? labels->items[index] : sheet_element_name(report->sheet, index);
}

/* The text is NULL if the row has no label. */
static struct span row_label(const struct report *report, size_t row)
{
    const struct query *query = report->query;
    if (query->row_labels.items) {
        return query->row_labels.items[row];
    }
    return query->recut ? (struct span){0} : sheet_row_name(report->sheet, row);
}

/* ---- A table for each row ---- */

static struct element_text format_detail(const struct report *report, enum detail detail, size_t entry)
{
    return element_format(number_of(report, detail, entry), report->result->dtype);
}

static int measure_detail(const struct report *report, enum detail detail, struct entries entries)
{
    size_t width = strlen(detail_names[detail].heading);
    for (size_t entry = entries.first; !is_text(detail) && entry < entries.end; entry++) {
        size_t size = strlen(format_detail(report, detail, entry).text);
        width = size > width ? size : width;
    }
    return (int)width;
}

static void print_headings(const struct report *report, struct entries entries, int widths[DETAIL_COUNT])
{
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++) {
        if (!report->shown[detail]) {
            continue;
        }
        widths[detail] = measure_detail(report, detail, entries);
        fputs(detail == DETAIL_INDEX ? "" : "  ", stdout);
        if (detail == DETAIL_TEXT) {
            print_text(stdout, report->sheet->layout.header->source);
        } else {
            printf("%*s", widths[detail], detail_names[detail].heading);
        }
    }
    putchar('\n');
}

static void print_winner(const struct report *report, size_t entry, const int widths[DETAIL_COUNT])
{
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++) {
        if (!report->shown[detail]) {
            continue;
        }
        fputs(detail == DETAIL_INDEX ? "" : "  ", stdout);
        if (is_text(detail)) {
            print_text(stdout, text_of(report, detail, entry));
        } else {
            printf("%*s", widths[detail], format_detail(report, detail, entry).text);
        }
    }
    putchar('\n');
}

static void print_table(const struct report *report, struct entries entries)
{
    size_t row = entries.row;
    struct span label = row_label(report, row);
    if (label.text || report->query->rows > 1) {
        printf("%srow %zu%s", row ? "\n" : "", row, label.size ? ": " : "");
        print_text(stdout, label);
        putchar('\n');
    }
    int widths[DETAIL_COUNT] = {0};
    print_headings(report, entries, widths);
    for (size_t entry = entries.first; entry < entries.end; entry++) {
        print_winner(report, entry, widths);
    }
    const float *sums = report->result->logsumexp;
    if (sums) {
        printf("logsumexp %s\n",
               element_format(element_get(sums, GPUTOPK_FLOAT32, row), GPUTOPK_FLOAT32).text);
    }
}

/* ---- JSON, with a line for each row ---- */

static void print_json_list(const struct report *report, enum detail detail, struct entries entries)
{
    printf("%s\"%s\": [", detail == DETAIL_INDEX ? "" : ", ", detail_names[detail].json_key);
    for (size_t entry = entries.first; entry < entries.end; entry++) {
        fputs(entry == entries.first ? "" : ", ", stdout);
        if (is_text(detail)) {
            print_json_text(text_of(report, detail, entry));
        } else {
            print_json_number(number_of(report, detail, entry), report->result->dtype);
        }
    }
    putchar(']');
}

static void print_json_row(const struct report *report, struct entries entries)
{
    const gputopk_result *result = report->result;
    size_t row = entries.row;
    fputs(row ? ",\n  {" : "\n  {", stdout);
    struct span label = row_label(report, row);
    if (label.text) {
        fputs("\"label\": ", stdout);
        print_json_text(label);
        fputs(", ", stdout);
    }
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++) {
        if (report->shown[detail]) {
            print_json_list(report, detail, entries);
        }
    }
    if (result->logprobs) {
        printf(", \"kept\": %zu", count_of(result, row));
    }
    if (result->logsumexp) {
        fputs(", \"logsumexp\": ", stdout);
        print_json_number(element_get(result->logsumexp, GPUTOPK_FLOAT32, row), GPUTOPK_FLOAT32);
    }
    putchar('}');
}

static void print_json_head(const struct report *report)
{
    const gputopk_result *result = report->result;
    uint32_t dtype = result->values ? result->dtype : report->sheet->array.dtype;
    printf("{\"backend\": \"%s\", \"transport\": \"%s\", \"dtype\": \"%s\", \"rows\": [",
           result->backend == GPUTOPK_BACKEND_GPU ? "gpu" : "cpu",
           result->transport == GPUTOPK_TRANSPORT_SHARED ? "shared" : "inline", name_of(NAMES_DTYPE, dtype));
}

bool report_print(const struct settings *settings, const struct query *query, const gputopk_result *result)
{
    struct report report = {.query = query, .sheet = &query->input.sheet, .result = result};
    if (!result_fits(&report)) {
        return COMPLAIN(NULL, "the daemon's result does not fit the input");
    }
    bool lines = settings->dialect.column && !query->recut;
    bool named = !lines && !query->recut && sheet_element_name(report.sheet, 0).text;
    report.shown[DETAIL_INDEX] = true;
    report.shown[DETAIL_VALUE] = !query->options.indices_only;
    report.shown[DETAIL_LOGPROB] = settings->is_sample;
    report.shown[DETAIL_ID] = settings->ids != NULL;
    report.shown[DETAIL_LABEL] = settings->labels || named;
    report.shown[DETAIL_LINE] = report.shown[DETAIL_TEXT] = lines;

    if (settings->json) {
        print_json_head(&report);
    }
    struct entries entries = {0};
    for (size_t row = 0; row < query->rows; row++) {
        move_to(&report, row, &entries);
        (settings->json ? print_json_row : print_table)(&report, entries);
    }
    fputs(settings->json ? "\n]}\n" : "", stdout);
    return true;
}
