/* Gathers a transaction's writes to SQLite's log into whole blocks. SQLite writes each page in two calls, and
 * neither is aligned, which is slow work for the kernel. In a large transaction, a thread writes each
 * *stretch* of blocks while SQLite fills the next. */
#ifndef SERVER_STORE_DISK_GATHER_H
#define SERVER_STORE_DISK_GATHER_H

#include <sqlite3.h>

struct disk_gatherer;

/* Until disk_gather_stop(), what is written to `log` may wait for its next sync, and so may a write's error.
 * After such an error, every read and sync fails. Is NULL for want of memory. */
struct disk_gatherer *disk_gather_start(sqlite3_file *log);

/* Forgets what still waits. With `synchronous = FULL` a commit ends with a sync, and so leaves nothing. Does
 * nothing to NULL. */
void disk_gather_stop(struct disk_gatherer **gatherer);

#endif
