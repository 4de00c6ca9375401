#include "proto/request.h"

#include "proto/value.h"

#include <inttypes.h>
#include <strings.h>

static const struct field methods[] = {
    [METHOD_TOPK] = FIELD("topk"),     [METHOD_PING] = FIELD("ping"),       [METHOD_INFO] = FIELD("info"),
    [METHOD_STATS] = FIELD("stats"),   [METHOD_AUTH] = FIELD("auth"),       [METHOD_ATTACH] = FIELD("attach"),
    [METHOD_DETACH] = FIELD("detach"), [METHOD_UNKNOWN] = FIELD("unknown"),
};

const char *method_name(enum method method)
{
    return methods[method].name;
}

static bool read_params(const struct message *message, enum method method, const struct field *fields,
                        size_t count, struct value *values, struct failure *failure)
{
    const struct schema schema = {fields, count, .is_flat = true};
    struct value map;
    return message_read_params(message, &map, failure) &&
           value_read_fields(message, &map, method_name(method), &schema, values, failure);
}

/* A token is a secret, so no failure here may repeat any part of the params. */
static bool read_auth(const struct message *message, struct auth_params *auth, struct failure *failure)
{
    static const struct field field = FIELD("token");
    struct value token;
    if (!read_params(message, METHOD_AUTH, &field, 1, &token, failure) || token.token.kind != TOKEN_BYTES) {
        return REFUSE(failure, "token: must be text, and the only field of auth");
    }
    *auth = (struct auth_params){token.contents, token.token.size};
    return true;
}

static bool is_kind(const struct value *value, const char *name)
{
    return value->token.kind == TOKEN_BYTES && value->token.size == strlen(name) &&
           strncasecmp((const char *)value->contents, name, strlen(name)) == 0;
}

static bool read_fixed_bytes(const struct value *value, const char *name, uint8_t *out, size_t size,
                             struct failure *failure)
{
    if (value->token.kind != TOKEN_BYTES) {
        return value_refuse(value, name, "bytes", failure);
    }
    if (value->token.size != size) {
        return REFUSE(failure, "%s: must be %zu bytes, got %" PRIu64, name, size, value->token.size);
    }
    memcpy(out, value->contents, size);
    return true;
}

static bool is_empty(const struct value *value)
{
    return !value_is_present(value) || (value->token.kind == TOKEN_BYTES && !value->token.size);
}

static bool read_attach(const struct message *message, struct attach_params *attach, struct failure *failure)
{
    enum { KIND, HANDLE, DEVICE, COUNT };
    static const struct field fields[COUNT] = {FIELD("kind"), FIELD("handle"), FIELD("device")};
    struct value values[COUNT] = {0};
    bool is_read = read_params(message, METHOD_ATTACH, fields, COUNT, values, failure);
    *attach = (struct attach_params){.kind = ATTACH_MEMFD, .has_device = !is_empty(&values[DEVICE])};

    if (is_kind(&values[KIND], "memfd")) {
        return is_read && ((is_empty(&values[HANDLE]) && !attach->has_device) ||
                           REFUSE(failure, "handle, device: go only with kind cuda_ipc"));
    }
    if (is_kind(&values[KIND], "cuda_ipc")) {
        attach->kind = ATTACH_CUDA_IPC;
        return is_read &&
               read_fixed_bytes(&values[HANDLE], "handle", attach->handle, sizeof attach->handle, failure) &&
               (!attach->has_device ||
                read_fixed_bytes(&values[DEVICE], "device", attach->device, sizeof attach->device, failure));
    }
    return is_read && value_refuse(&values[KIND], "kind", "memfd or cuda_ipc", failure);
}

static bool read_detach(const struct message *message, struct detach_params *detach, struct failure *failure)
{
    static const struct field field = FIELD("region");
    struct value region;
    return read_params(message, METHOD_DETACH, &field, 1, &region, failure) &&
           value_read_natural(&region, field.name, &detach->region, failure);
}

static struct value read_method(const struct message *message)
{
    struct cursor cursor = {message, message->bytes};
    cursor_next(&cursor); /* the envelope, whose type and id the scanner has checked */
    cursor_next(&cursor);
    cursor_next(&cursor);
    return cursor_next(&cursor);
}

gputopk_status request_open(const struct message *message, struct request *request, struct failure *failure)
{
    struct value name = read_method(message);
    request->id = message->summary.id;
    request->method = METHOD_TOPK;
    while (request->method != METHOD_UNKNOWN && !value_is_text(&name, &methods[request->method])) {
        request->method++;
    }

    bool is_valid = true;
    switch (request->method) {
    case METHOD_TOPK:
        break;
    case METHOD_PING:
    case METHOD_INFO:
    case METHOD_STATS:
        is_valid = read_params(message, request->method, NULL, 0, NULL, failure);
        break;
    case METHOD_AUTH:
        is_valid = read_auth(message, &request->params.auth, failure);
        break;
    case METHOD_ATTACH:
        is_valid = read_attach(message, &request->params.attach, failure);
        break;
    case METHOD_DETACH:
        is_valid = read_detach(message, &request->params.detach, failure);
        break;
    case METHOD_UNKNOWN:
        return failure_set(failure, GPUTOPK_UNKNOWN_METHOD,
                           "method: must be topk, ping, info, stats, auth, attach or detach, got %s",
                           value_describe(&name).text);
    }
    return is_valid ? GPUTOPK_OK : failure->status;
}
