/* Reading MessagePack tokens from bytes that may stop anywhere. */
#ifndef CLIENT_LIB_CURSOR_H
#define CLIENT_LIB_CURSOR_H

#include "client/lib/decode.h"
#include "proto/token.h"

/* Takes a token and its payload off the front of `rest`. If they are not all there it takes nothing, and
 * returns false. */
static inline bool cursor_take(struct span *rest, struct token *token, struct span *payload)
{
    if (rest->size == 0 || rest->size < token_head_size(rest->bytes[0])) {
        return false;
    }
    size_t head_size = token_head_size(rest->bytes[0]);
    *token = token_read(rest->bytes);
    uint64_t payload_size = token_payload_size(*token);
    if (payload_size > rest->size - head_size) {
        return false;
    }
    *payload = (struct span){rest->bytes + head_size, payload_size};
    rest->bytes += head_size + payload_size;
    rest->size -= head_size + payload_size;
    return true;
}

#endif
