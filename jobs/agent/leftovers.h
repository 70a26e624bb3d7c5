/* What remains of a site if its agent is killed. Without a cgroup, its processes are known by a
 * variable, unless they have dropped it. */
#ifndef JOBS_AGENT_LEFTOVERS_H
#define JOBS_AGENT_LEFTOVERS_H

void leftovers_kill_marked(const char *site);

#endif
