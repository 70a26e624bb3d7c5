/* The weaker limit on memory: a look at what a process and its descendants have resident. It misses
 * what they take between looks, files in memory that nobody maps, and orphans that have left the
 * process's session. */
#ifndef JOBS_AGENT_RESIDENT_H
#define JOBS_AGENT_RESIDENT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Kill the leader of a session and its descendants if together they have more than the limit.
 * Returns whether they did. Calls with the same `now_ms` share one list of the agent's orphans. */
bool resident_kill_if_over(pid_t leader, uint64_t limit_bytes, uint64_t now_ms);

#endif
