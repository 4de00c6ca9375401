/* The methods info and stats. Each answers its call at once. */
#ifndef SERVER_RPC_DESCRIBE_H
#define SERVER_RPC_DESCRIBE_H

struct call;

void describe_info(struct call *call);
void describe_stats(struct call *call);

#endif
