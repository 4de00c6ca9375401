/* The method topk: proto's request, run as the engine's operation. */
#ifndef SERVER_RPC_TOPK_H
#define SERVER_RPC_TOPK_H

#include "server/rpc/array_call.h"

extern const struct array_method topk_method;

#endif
