/* Replies that describe something, and are packed value by value. */
#ifndef SERVER_RPC_PACKING_H
#define SERVER_RPC_PACKING_H

#include "server/rpc/call.h"

#include <msgpack.h>

typedef void result_packer(msgpack_packer *packer, const void *subject);

/* Sends the reply, unless it fails. `pack` runs twice, to measure and to write, so `subject` must hold still.
 */
gputopk_status packing_answer(struct call *call, result_packer *pack, const void *subject,
                              struct failure *failure);

void pack_text(msgpack_packer *packer, const char *text);
void pack_text_entry(msgpack_packer *packer, const char *key, const char *text);
void pack_number_entry(msgpack_packer *packer, const char *key, uint64_t number);

#endif
