/* A text file's bytes as UTF-8. No I/O. */
#ifndef CLI_INPUT_ENCODING_H
#define CLI_INPUT_ENCODING_H

#include "client/cli/input/refuse.h"
#include "client/cli/input/span.h"

/* Decodes `bytes` as their byte-order mark says, else as `encoding`, a name that iconv knows, else as UTF-8.
 * The mark is dropped. The caller frees `*text`, after a failure too. */
bool encoding_decode(struct span bytes, const char *encoding, char **text, size_t *size,
                     struct failure *failure);

#endif
