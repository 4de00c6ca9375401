/* The method sample: proto's request, run as the engine's operation. */
#ifndef SERVER_RPC_SAMPLE_H
#define SERVER_RPC_SAMPLE_H

#include "server/rpc/array_call.h"

extern const struct array_method sample_method;

#endif
