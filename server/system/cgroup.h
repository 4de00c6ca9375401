/* The memory limit that a container or a service manager has set. */
#ifndef SERVER_SYSTEM_CGROUP_H
#define SERVER_SYSTEM_CGROUP_H

#include <stdint.h>

/* The lowest limit on the process's control group or on any above it, in either version of the hierarchy, or
 * UINT64_MAX. `membership` is normally "/proc/self/cgroup", and `mount` "/sys/fs/cgroup". */
uint64_t cgroup_memory_limit(const char *membership, const char *mount);

#endif
