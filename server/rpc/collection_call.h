/* What the array calls on a collection share: upsert, delete, fetch and search. */
#ifndef SERVER_RPC_COLLECTION_CALL_H
#define SERVER_RPC_COLLECTION_CALL_H

#include "proto/collection/requests.h"
#include "server/rpc/array_call.h"

extern const struct array_method upsert_method, delete_method, fetch_method, search_method;

/* NULL, having failed the call, if there is none. */
struct collection *collection_call_find(struct array_call *call, const struct collection_name *name);

/* After decoding a request that has vectors. */
void collection_call_expect(struct array_call *call, const struct vectors *vectors);

/* Vectors that lie on a GPU are brought to the host first, in the call's `place`. This gives the memory for
 * that, which is 0 for any others, and sends that step off the loop. */
size_t collection_call_download_size(struct array_call *call, const struct vectors *vectors);
bool collection_call_download(struct array_call *call, struct vectors *vectors, void *memory);

#endif
