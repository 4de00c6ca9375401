/* Fails each of the library's allocations in turn. The linker sends them here. */
#include "client/lib/session.h"
#include "tests/client/check.h"
#include "tests/e2e/daemon.h"

#include <gputopk/collections.h>
#include <gputopk/sample.h>

#include <sys/stat.h>
#include <unistd.h>

static _Thread_local int countdown; /* the allocation that brings it to 0 fails */

static bool fails(void)
{
    return countdown > 0 && --countdown == 0;
}

#define WRAP(type, name, parameters, arguments)                                                              \
    type real_##name parameters __asm__("__real_" #name);                                                    \
    type wrap_##name parameters __asm__("__wrap_" #name);                                                    \
    type wrap_##name parameters                                                                              \
    {                                                                                                        \
        return fails() ? NULL : real_##name arguments;                                                       \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *memory, size_t size), (memory, size))
WRAP(char *, strdup, (const char *text), (text))

enum { N = 12000 }; /* so that a reply outgrows the first buffer */

/* The vectors outgrow a request, and so go through a buffer that the library makes. */
static gputopk_status use_collections(gputopk_client *client)
{
    enum { COUNT = 5, DIMENSION = 8192 };
    static const float data[COUNT][DIMENSION];
    static const int64_t ids[COUNT] = {0, 1, 2, 3, 4};
    const gputopk_collection_settings settings = {DIMENSION, GPUTOPK_DOT, 0, (const char *const[]){"a"}, 1};
    const gputopk_vectors vectors = {COUNT, DIMENSION,      ids, data, &(gputopk_attribute){"a", ids},
                                     1,     GPUTOPK_FLOAT32};
    const gputopk_search_options options = {.where = &(gputopk_condition){"a", .max = 1}, .where_count = 1};

    gputopk_status status = gputopk_create(client, "c", &settings, NULL);
    status = status ? status : gputopk_upsert(client, "c", &vectors, NULL);
    status = status ? status
                    : gputopk_submit_search(client, "c", data, GPUTOPK_FLOAT32, 1, DIMENSION, 1, &options, 0);
    status = status ? status : gputopk_collect(client, NULL, NULL);
    status = status ? status : gputopk_fetch(client, "c", ids, 1, NULL);
    status = status ? status : gputopk_delete(client, "c", ids, COUNT, NULL);
    status = status ? status : gputopk_collections(client, NULL);
    status = status ? status : gputopk_drop(client, "c", NULL);
    return status ? status : gputopk_sample(client, data, GPUTOPK_FLOAT32, 1, DIMENSION, NULL, NULL);
}

/* Returns the first failure. The client must still work after it. */
static gputopk_status use_everything(const char *address)
{
    gputopk_client *client;
    gputopk_status status = gputopk_connect(&(gputopk_config){.address = address, .token = "t"}, &client);
    if (status) {
        return status;
    }
    void *buffer = NULL;
    gputopk_value *info = NULL;
    status = gputopk_buffer_alloc(client, N, &buffer);
    status = status ? status : gputopk_submit(client, buffer, GPUTOPK_UINT8, 1, N, N, NULL, 0);
    status = status ? status : gputopk_collect(client, NULL, NULL);
    status = status ? status : gputopk_info(client, &info);
    gputopk_value_free(info);
    status = status ? status : use_collections(client);
    if (status) {
        CHECK_OK(gputopk_topk(client, buffer, GPUTOPK_UINT8, 1, buffer ? N : 0, 1, NULL, NULL));
    }
    gputopk_close(client);
    return status;
}

Test(memory, a_failed_allocation_fails_one_call_and_leaks_no_descriptor)
{
    struct daemon server;
    cr_assert(daemon_start(&server, FLAGS("--max-request-size", "128KiB")));
    const struct daemon self = {.pid = getpid()};
    int descriptors = daemon_descriptor_count(&self);
    int failures = 0;
    for (countdown = 1; use_everything(server.unix_address) == GPUTOPK_NO_MEMORY;
         countdown = ++failures + 1) {
        cr_assert(countdown == 0);
    }
    cr_assert(countdown > 0, "failure %d went unreported: %s", failures, gputopk_last_error());
    countdown = 0;
    CHECK_OK(use_everything(server.unix_address));
    cr_assert(failures >= 25 && daemon_descriptor_count(&self) == descriptors);
    cr_assert(daemon_stop(&server) == 0);
}

Test(memory, a_shared_buffer_has_all_its_pages)
{
    struct daemon server;
    cr_assert(daemon_start(&server, NULL));
    gputopk_client *client = connect_to(server.unix_address, (gputopk_config){0});
    void *buffer;
    const off_t size = (3 << 20) + 1;
    CHECK_FAILS(gputopk_buffer_alloc(client, (size_t)1 << 45, &buffer), GPUTOPK_NO_MEMORY, "shared buffer");
    CHECK_OK(gputopk_buffer_alloc(client, (size_t)size, &buffer));
    struct stat memfd;
    cr_assert(fstat(regions_find(&client->regions, buffer)->memfd, &memfd) == 0);
    cr_assert(memfd.st_blocks * 512 >= size);
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}
