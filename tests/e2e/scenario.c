#include "tests/e2e/scenario.h"

#include <criterion/criterion.h>
#include <string.h>

void target_connect(const struct target *target, struct peer *peer)
{
    cr_assert(peer_connect(peer, target->daemon.unix_address), "%s", peer->error);
}

bool target_topk(const struct target *target, struct peer *peer, struct params *params, const char *more)
{
    params_parse(params, more);
    params_text(params, "backend", target->backend);
    bool has_succeeded = peer_call(peer, "topk", params);
    params_free(params);
    return has_succeeded;
}

void result_copy(const struct peer *peer, const char *key, void *out, size_t size)
{
    msgpack_object array = object_find(peer->result, key);
    cr_assert(array.type == MSGPACK_OBJECT_BIN && array.via.bin.size == size, "%s has the wrong size", key);
    memcpy(out, array.via.bin.ptr, size);
}
