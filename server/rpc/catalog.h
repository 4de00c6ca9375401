/* The methods create, drop and collections. Each answers its call, now or later. */
#ifndef SERVER_RPC_CATALOG_H
#define SERVER_RPC_CATALOG_H

#include "server/rpc/call.h"

gputopk_status catalog_create(struct call *call, const struct message *message, struct failure *failure);
gputopk_status catalog_drop(struct call *call, const struct message *message, struct failure *failure);
gputopk_status catalog_list(struct call *call, const struct message *message, struct failure *failure);

#endif
