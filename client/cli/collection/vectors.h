/* A file of vectors or queries: .npy or text, with one in each row. */
#ifndef CLI_COLLECTION_VECTORS_H
#define CLI_COLLECTION_VECTORS_H

#include "client/cli/numbers.h"
#include "proto/flags.h"

/* They fill in the `dtype` of a struct dialect. */
extern const struct flag vectors_flags[];

/* As numbers_load(), but the rows have one length and no gaps, and a dtype that the daemon takes. */
bool vectors_load(const char *path, const struct dialect *dialect, struct numbers *numbers);

#endif
