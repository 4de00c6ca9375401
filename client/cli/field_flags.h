/* The flags that a method's scalar fields declare. */
#ifndef CLI_FIELD_FLAGS_H
#define CLI_FIELD_FLAGS_H

#include "proto/flags.h"

/* Makes a table of flags, whose settings are the C client's options for that method. */
void field_flags_make(const struct schema *schema, struct flag flags[SCHEMA_MAX_FIELDS + 1]);

/* Its member is a gputopk_number. */
flag_parser field_flags_number;

#endif
