/* Runs the exchanges that a page of the manual shows, in order, on one connection.
 *
 *     -> METHOD {FIELDS}     a request; the next line is its answer
 *     <- RESULT              in which a closing "...}" stands for the keys that are left
 *     <! FAILURE
 *     => BYTES, <= BYTES     a request and its reply, in hexadecimal
 */
#include "tests/e2e/daemon.h"
#include "tests/e2e/peer.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define MANUAL "docs/protocol.md"
#define MARK_SIZE 3
#define ETCETERA "...}"
#define MAX_LINE 1024

static void ask(struct peer *peer, char *request)
{
    char *fields = strchr(request, ' ');
    cr_assert(fields && fields[1] == '{', "%s", request);
    *fields = '\0';
    peer_ask(peer, request, fields + 2);
}

static void expect_result(const struct peer *peer, const char *shown)
{
    char *result = object_format(peer->result);
    const char *etcetera = strstr(shown, ETCETERA);
    size_t size = etcetera ? (size_t)(etcetera - shown) : strlen(shown) + 1;
    cr_expect_eq(strncmp(result, shown, size), 0, "the manual has %s, and the daemon %s %s", shown, result,
                 peer->error);
    free(result);
}

static size_t read_hexadecimal(const char *text, unsigned char bytes[MAX_LINE])
{
    size_t size = 0;
    for (char *end; *text; text = end) {
        bytes[size++] = (unsigned char)strtoul(text, &end, 16);
        cr_assert_neq(end, text, "not hexadecimal: %s", text);
    }
    return size;
}

static void expect_bytes(const struct peer *peer, const char *shown)
{
    unsigned char expected[MAX_LINE];
    unsigned char got[MAX_LINE];
    size_t size = read_hexadecimal(shown, expected);
    cr_assert_eq(recv(peer->socket, got, size, MSG_WAITALL), (ssize_t)size);
    cr_expect_arr_eq(got, expected, size, "%s", shown);
}

/* Returns whether the line was an answer to check. */
static bool run_line(struct peer *peer, char *line)
{
    unsigned char bytes[MAX_LINE];
    char *text = line + MARK_SIZE;
    if (strncmp(line, "-> ", MARK_SIZE) == 0) {
        ask(peer, text);
    } else if (strncmp(line, "=> ", MARK_SIZE) == 0) {
        cr_assert(peer_write(peer, bytes, read_hexadecimal(text, bytes), -1));
    } else if (strncmp(line, "<- ", MARK_SIZE) == 0) {
        expect_result(peer, text);
    } else if (strncmp(line, "<! ", MARK_SIZE) == 0) {
        cr_expect_str_eq(peer->error, text, "the daemon says %s", peer->error);
    } else if (strncmp(line, "<= ", MARK_SIZE) == 0) {
        expect_bytes(peer, text);
    } else {
        return false;
    }
    return line[0] == '<';
}

static void expect_every_name(const char *manual, msgpack_object names)
{
    cr_assert(names.type == MSGPACK_OBJECT_ARRAY && names.via.array.size);
    for (uint32_t i = 0; i < names.via.array.size; i++) {
        msgpack_object_str name = names.via.array.ptr[i].via.str;
        char quoted[80];
        snprintf(quoted, sizeof quoted, "`%.*s`", (int)name.size, name.ptr);
        cr_expect_not_null(strstr(manual, quoted), "the manual lacks %s", quoted);
    }
}

static struct daemon server;
static struct peer client;
static FILE *manual;

static void start(const char *page)
{
    manual = fopen(page, "re");
    cr_assert_not_null(manual, "cannot open %s", page);
    cr_assert(daemon_start(&server, NULL));
    cr_assert(peer_connect(&client, server.unix_address), "%s", client.error);
}

static void stop(void)
{
    fclose(manual);
    peer_close(&client);
    cr_assert_eq(daemon_stop(&server), 0);
}

static void run_page(void)
{
    int answers = 0;
    for (char line[MAX_LINE]; fgets(line, sizeof line, manual);) {
        line[strcspn(line, "\n")] = '\0';
        answers += run_line(&client, line);
    }
    cr_assert_geq(answers, 5);
}

Test(manual, shows_what_the_daemon_does)
{
    start(MANUAL);
    struct shared_memory memory; /* the region that the manual describes */
    cr_assert(peer_attach(&client, 4096, &memory), "%s", client.error);
    memcpy(memory.bytes, (const float[]){0.5F, 2, 1}, 3 * sizeof(float));

    run_page();
    cr_assert_eq(*(const int64_t *)(memory.bytes + 64), 1);
    shared_memory_unmap(&memory);
    stop();
}

Test(manual, the_recipes_for_sampling_work)
{
    start("docs/sampling.md");
    run_page();
    stop();
}

Test(manual, shows_what_collections_do)
{
    start("docs/collections.md");
    run_page();
    stop();
}

Test(manual, names_every_field_dtype_and_method)
{
    start(MANUAL);
    static char text[65536];
    cr_assert_gt(fread(text, 1, sizeof text - 1, manual), 0);
    cr_assert(peer_call(&client, "info", NULL), "%s", client.error);
    expect_every_name(text, object_find(client.result, "fields"));
    expect_every_name(text, object_find(client.result, "dtypes"));
    expect_every_name(text, object_find(client.result, "methods"));
    stop();
}
