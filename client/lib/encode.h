/* Requests as bytes. Nothing here allocates, and no array is copied. */
#ifndef CLIENT_LIB_ENCODE_H
#define CLIENT_LIB_ENCODE_H

#include "client/lib/driver.h"
#include "client/lib/selection.h"

#include <sys/uio.h>

#define OUTGOING_TEXT_SIZE 768                      /* a topk with every field at its longest fits */
#define OUTGOING_MAX_PIECES (2 * ARRAY_INDICES + 1) /* each input, and the text around them */

/* A request in pieces, ready for sendmsg(). They point into `text` and into the caller's arrays, so the
 * struct must not move while they are in use. */
struct outgoing {
    struct iovec pieces[OUTGOING_MAX_PIECES];
    unsigned piece_count;
    size_t size;    /* of all the pieces */
    int descriptor; /* borrowed, to go with the first byte; or -1 */

    /* Private. */
    size_t text_size;
    uint8_t text[OUTGOING_TEXT_SIZE];
};

/* A method that takes no params. */
void encode_query(struct outgoing *outgoing, const char *method);

/* Borrows `token`. */
void encode_auth(struct outgoing *outgoing, const char *token);

void encode_attach_memfd(struct outgoing *outgoing, int memfd);
void encode_attach_cuda(struct outgoing *outgoing, const struct exported *exported);
void encode_detach(struct outgoing *outgoing, uint64_t region);

/* Borrows each input that is not `by_reference`. Fails with GPUTOPK_TOO_LARGE if no message could hold one.
 */
gputopk_status encode_topk(struct outgoing *outgoing, const struct selection *selection,
                           struct failure *failure);

/* Numbers a request that has been encoded. */
void encode_id(struct outgoing *outgoing, uint32_t id);

#endif
