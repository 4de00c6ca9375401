#include "client/lib/methods/control.h"

#include "client/lib/error.h"
#include "client/lib/session.h"

#include <string.h>

static gputopk_status read_tree(void *root, struct span result, struct failure *failure)
{
    return tree_decode(result, root, failure);
}

static gputopk_status read_region(void *region, struct span result, struct failure *failure)
{
    return answer_region(result, region, failure);
}

enum { PING, INFO, STATS, AUTH, ATTACH, DETACH };

static const struct client_method methods[] = {
    [PING] = {"ping", .may_repeat = true},
    [INFO] = {"info", .may_repeat = true, .read_result = read_tree},
    [STATS] = {"stats", .may_repeat = true, .read_result = read_tree},
    [AUTH] = {"auth", .may_repeat = true},
    [ATTACH] = {"attach", .may_repeat = true, .read_result = read_region},
    [DETACH] = {"detach", .may_repeat = false}, /* on another connection its number is another region's */
};

void method_info(struct exchange *exchange, gputopk_value **info)
{
    exchange_start(exchange, &methods[INFO], info);
}

void method_auth(struct exchange *exchange, const char *token)
{
    exchange_start(exchange, &methods[AUTH], NULL);
    writer_borrow_bin(encode_field(&exchange->request, "token"), token, strlen(token));
}

void method_attach_memfd(struct exchange *exchange, int memfd, uint64_t *region)
{
    exchange_start(exchange, &methods[ATTACH], region);
    writer_string(encode_field(&exchange->request, "kind"), "memfd");
    exchange->request.descriptor = memfd;
}

void method_attach_cuda(struct exchange *exchange, const struct exported *exported, uint64_t *region)
{
    struct outgoing *request = &exchange->request;
    exchange_start(exchange, &methods[ATTACH], region);
    writer_string(encode_field(request, "kind"), "cuda_ipc");
    writer_borrow_bin(encode_field(request, "handle"), exported->handle, sizeof exported->handle);
    writer_borrow_bin(encode_field(request, "device"), exported->device, sizeof exported->device);
}

void method_detach(struct exchange *exchange, uint64_t region)
{
    exchange_start(exchange, &methods[DETACH], NULL);
    msgpack_pack_uint64(&encode_field(&exchange->request, "region")->packer, region);
}

gputopk_status gputopk_ping(gputopk_client *client)
{
    struct exchange exchange;
    exchange_start(&exchange, &methods[PING], NULL);
    return session_call(client, &exchange);
}

static gputopk_status ask_for_tree(gputopk_client *client, const struct client_method *method,
                                   gputopk_value **root)
{
    if (!root) {
        return error_null(method->name);
    }
    *root = NULL;
    struct exchange exchange;
    exchange_start(&exchange, method, root);
    return session_call(client, &exchange);
}

gputopk_status gputopk_info(gputopk_client *client, gputopk_value **info)
{
    return ask_for_tree(client, &methods[INFO], info);
}

gputopk_status gputopk_stats(gputopk_client *client, gputopk_value **stats)
{
    return ask_for_tree(client, &methods[STATS], stats);
}
