/* The winners, on standard output. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "client/cli/query.h"

/* Prints a table or JSON. Returns false, after printing why, if the result does not fit the query. */
bool report_print(const struct settings *settings, const struct query *query, const gputopk_result *result);

#endif
