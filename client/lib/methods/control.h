/* The methods that are no more than one exchange, and the public calls that are no more than one of them.
 * Each function makes `exchange` a request that is ready to be posted. */
#ifndef CLIENT_LIB_METHODS_CONTROL_H
#define CLIENT_LIB_METHODS_CONTROL_H

#include "client/lib/channel.h"
#include "client/lib/driver.h"

/* On success, `*info` is the caller's to free. */
void method_info(struct exchange *exchange, gputopk_value **info);

/* Borrows `token`. */
void method_auth(struct exchange *exchange, const char *token);

/* On success, `*region` is the daemon's number for it. The second borrows `exported`. */
void method_attach_memfd(struct exchange *exchange, int memfd, uint64_t *region);
void method_attach_cuda(struct exchange *exchange, const struct exported *exported, uint64_t *region);

void method_detach(struct exchange *exchange, uint64_t region);

#endif
