/* Notes on standard error about how a text table was read. `name` is the file's. */
#ifndef CLI_NOTES_H
#define CLI_NOTES_H

#include "client/cli/input/sheet.h"

/* On the lines and cells that were left out. */
void notes_on_omissions(const char *name, const struct sheet *sheet, const struct dialect *dialect);

/* On what could mean something else, with the flag that would say so. */
void notes_on_doubts(const char *name, const struct sheet *sheet, const struct dialect *dialect);

/* The same for a set of integers, to which no flag applies. */
void notes_on_set(const char *name, const struct sheet *sheet);

#endif
