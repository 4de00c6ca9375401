/* The flags that say how to read a text table. */
#ifndef CLI_DIALECT_FLAGS_H
#define CLI_DIALECT_FLAGS_H

#include "client/cli/input/dialect.h"
#include "proto/flags.h"

/* They fill in a struct dialect, but for its `column` and `dtype`. */
extern const struct flag dialect_flags[];

#endif
