/* Makes writes and syncs fail, SQLite's among them, in any program that is linked with faults.c. */
#ifndef TESTS_DISK_FAULTS_H
#define TESTS_DISK_FAULTS_H

#include <stdbool.h>

enum fault_kind { FAULT_WRITE = 1, FAULT_SYNC = 2 };

/* After `skipped` more calls of these kinds, the next `count` fail with `error`. */
void faults_arm(int kinds, int skipped, int count, int error);

/* Is true if any call has failed since faults_arm(). */
bool faults_disarm(void);

#endif
