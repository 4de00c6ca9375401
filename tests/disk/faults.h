/* Makes writes, syncs and SQLite's allocations fail, in any program that is linked with faults.c. One that is
 * no test is armed by GPUTOPK_FAIL_DISK, which holds the four numbers of faults_arm(), and says when it
 * fails. */
#ifndef TESTS_DISK_FAULTS_H
#define TESTS_DISK_FAULTS_H

#include <stdbool.h>

enum fault_kind { FAULT_WRITE = 1, FAULT_SYNC = 2, FAULT_ALLOCATION = 4 };

/* After `skipped` more calls of these kinds, the next `count` fail with `error`. */
void faults_arm(int kinds, int skipped, int count, int error);

/* Is true if any call has failed since faults_arm(). */
bool faults_disarm(void);

#endif
