/* Copying rows out of a collection. */
#ifndef SERVER_STORE_FETCH_H
#define SERVER_STORE_FETCH_H

#include "proto/collection/requests.h"
#include "server/store/table.h"

/* For the writer, since only it can find an id. */
void fetch_by_id(const struct table *table, struct integers ids, struct fetched *fetched);

/* As many as there is room for, by rising id above `after`. It reads every id twice. */
void fetch_page(const struct snapshot *snapshot, int64_t after, struct fetched *fetched);

#endif
