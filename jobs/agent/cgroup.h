/* A site's cgroup, which it has where the daemon's is its own to divide; and below that one for
 * each process, if they have a limit on memory. Only version 2 is used. */
#ifndef JOBS_AGENT_CGROUP_H
#define JOBS_AGENT_CGROUP_H

#include <stdbool.h>
#include <stdint.h>

/* Make the site's. Returns its "cgroup.procs", open for writing, or -1 if it gets none. */
int cgroup_make(const char *site);

/* Kill all that is in it or below it, and remove it. */
void cgroup_remove(const char *site);

/* Returns whether cgroups below it can limit memory. If so, it takes no process itself. */
bool cgroup_control_memory(const char *site);

/* Make a process's. Returns its "cgroup.procs", or -1 with errno set. */
int cgroup_make_limited(const char *site, uint32_t process, uint64_t memory_bytes);

/* Remove that, if it is empty. Returns whether its limit has ended what was in it. */
bool cgroup_release_limited(const char *site, uint32_t process);

#endif
