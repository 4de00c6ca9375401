#include "client/cli/watch.h"

#include "client/cli/connection.h"
#include "client/cli/input/element.h"
#include "client/cli/print.h"

#include <time.h>

#define LINES_PER_HEADING 20
#define MIN_WIDTH 8
#define MIB 1048576.0

static const struct column {
    const char *key; /* in `stats` */
    const char *heading;
    double unit; /* of the table; JSON has none */
    bool rate;   /* a counter, shown as its rise in a second; otherwise a level */
} columns[] = {
    {"requests", "requests/s", 1, true},     {"completed_gpu", "gpu/s", 1, true},
    {"completed_cpu", "cpu/s", 1, true},     {"batches", "batches/s", 1, true},
    {"errors", "errors/s", 1, true},         {"bytes_selected", "MiB/s", MIB, true},
    {"in_flight", "in flight", 1, false},    {"connections", "clients", 1, false},
    {"host_memory", "host MiB", MIB, false}, {"gpu_memory", "gpu MiB", MIB, false},
};

#define COLUMN_COUNT (sizeof columns / sizeof columns[0])

struct sample {
    double seconds; /* since the daemon started, by its own clock, so that no delay in between counts */
    double values[COLUMN_COUNT];
};

static double number_at(const gputopk_value *stats, const char *key)
{
    return number_as_double(gputopk_value_number(gputopk_value_get(stats, key)));
}

static bool take_sample(gputopk_client *client, struct sample *sample)
{
    gputopk_value *stats = NULL;
    if (!connection_check(gputopk_stats(client, &stats))) {
        return false;
    }
    sample->seconds = number_at(stats, "uptime_ms") / 1e3;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        sample->values[i] = number_at(stats, columns[i].key);
    }
    gputopk_value_free(stats);
    return true;
}

/* The rates and levels over the time between two samples. */
static struct sample compare(struct sample before, const struct sample *after)
{
    bool restarted = after->seconds < before.seconds;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        restarted |= columns[i].rate && after->values[i] < before.values[i];
    }
    before = restarted ? (struct sample){0} : before;

    struct sample change = *after;
    change.seconds -= before.seconds;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (columns[i].rate) {
            change.values[i] =
                change.seconds > 0 ? (after->values[i] - before.values[i]) / change.seconds : 0;
        }
    }
    return change;
}

static int width_of(const struct column *column)
{
    size_t size = strlen(column->heading);
    return size > MIN_WIDTH ? (int)size : MIN_WIDTH;
}

static void print_line(const struct sample *change, bool with_headings)
{
    for (size_t i = 0; with_headings && i < COLUMN_COUNT; i++) {
        printf("%*s%c", width_of(&columns[i]), columns[i].heading, i + 1 < COLUMN_COUNT ? ' ' : '\n');
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const struct column *column = &columns[i];
        double value = change->values[i] / column->unit;
        int decimals = value < 100 && (column->rate || column->unit != 1);
        printf("%*.*f%c", width_of(column), decimals, value, i + 1 < COLUMN_COUNT ? ' ' : '\n');
    }
}

static void print_json_line(const struct sample *change)
{
    printf("{\"seconds\": %.3f", change->seconds);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        printf(", \"%s%s\": ", columns[i].key, columns[i].rate ? "_per_second" : "");
        print_json_number((gputopk_number){GPUTOPK_FLOAT64, {.f64 = change->values[i]}}, GPUTOPK_FLOAT64);
    }
    puts("}");
}

bool watch_run(gputopk_client *client, const struct watch *watch)
{
    const struct timespec interval = {watch->interval_ms / 1000, watch->interval_ms % 1000 * 1000000L};
    struct sample before;
    if (!take_sample(client, &before)) {
        return false;
    }
    for (uint64_t line = 0; watch->count == 0 || line < watch->count; line++) {
        nanosleep(&interval, NULL);
        struct sample after;
        if (!take_sample(client, &after)) {
            return false;
        }
        struct sample change = compare(before, &after);
        if (watch->json) {
            print_json_line(&change);
        } else {
            print_line(&change, line % LINES_PER_HEADING == 0);
        }
        if (!print_flush()) {
            return false;
        }
        before = after;
    }
    return true;
}
